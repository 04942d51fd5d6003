"""Random jobs, stepped by a model of blocking calls that shares nothing with psim, with one or two
ranks struck. PSIM_CASES says how many."""
import os
import random
import shutil

from evidence import Recorder


def draw_job(dice):
    """The groups, and the calls as (group, name, ranks) in an order that cannot hang."""
    size = dice.choice([4, 6, 8, 12])
    groups = {"0": list(range(size))}
    layers = []
    for width in dice.sample([2, size // 2, 2], 2):
        order = dice.sample(range(size), size)
        layers.append([str(len(groups) + i) for i in range(size // width)])
        groups |= {name: sorted(order[i * width:][:width]) for i, name in enumerate(layers[-1])}
    step = []
    for _ in range(dice.randint(1, 4)):
        name = dice.choice(["all_reduce", "all_gather", "all_to_all", "send"])
        for group in dice.choice(layers):
            ranks = groups[group]
            step += ([(group, name, pair) for pair in zip(ranks, ranks[1:])] if name == "send"
                     else [(group, name, ranks)])
    return groups, (step + [("0", "all_reduce", groups["0"])]) * 4


def play(groups, calls, stops, odd):
    """Each rank in `stops` makes no call from that one on. `odd` brings another size to one."""
    recorders = [Recorder(rank, groups) for rank in groups["0"]]
    held = set()
    for number, (group, name, ranks) in enumerate(calls):
        come = [rank for rank in ranks if rank not in held and stops.get(rank, 1e9) > number]
        done = len(come) == len(ranks) and number != odd[1]
        for rank in come:
            peer = sum(ranks) - rank if name == "send" else None
            recorders[rank].call(group, "recv" if name == "send" and rank == ranks[1] else name,
                                 number / 100, done, 4 if (rank, number) == odd else 8, peer)
        held |= set() if done else set(come)
    return recorders


def test_random_troubles_are_put_down_to_the_right_ranks(psim):
    for case in range(int(os.environ.get("PSIM_CASES", 40))):
        dice = random.Random(case)
        groups, calls = draw_job(dice)
        trouble = dice.choice(["none", "stall", "stall", "two stalls", "death", "size"])
        struck = dice.sample(groups["0"], {"none": 0, "two stalls": 2}.get(trouble, 1))
        moment = dice.randrange(len(calls) // 4, len(calls) // 2)
        is_odd = trouble == "size"
        recorders = play(groups, calls, {} if is_odd else dict.fromkeys(struck, moment),
                         (struck[0], len(calls) // 2 - 1) if is_odd else (None, None))
        options = dice.choice([{}, {"keep": 3}, {"only_active": True}, {"version": "1.4"}])
        shutil.rmtree(psim.folder / "in", ignore_errors=True)
        for recorder in recorders:
            if trouble != "death" or recorder.rank not in struck:
                recorder.save(psim.folder / "in", form=dice.choice([2, 4, "json"]), **options)
        guilty = [f"trainer:{rank}" for rank in sorted(struck)]
        found = psim.summary("diagnose", "in", "--save", "saved.ini", status=None)
        assert found.get("culprits") == guilty, (case, trouble, options)
        replayed = psim.summary("saved.ini", "-o", "none", status=None)
        assert replayed["culprits"] == guilty, (case, trouble, options)
