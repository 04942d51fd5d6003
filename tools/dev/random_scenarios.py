"""Random scenarios: jobs that faults may end, and jobs that one resource may hold up."""
import random
import re
from typing import TypeVar

Scenario = dict[str, dict[str, object]]
Choice = TypeVar("Choice")

MODES = ["sync"] * 4 + ["async", "async", "half_async", "geo", "ssp", "allreduce"]
MESSAGES = ["push", "pull", "push.reply", "pull.reply", "send_barrier", "send_barrier.reply",
            "fetch_barrier", "heartbeat", "heter"]


def text_of(scenario: Scenario) -> str:
    return "".join(f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
                   for section, keys in scenario.items())


class Draw:
    """One scenario. `means` has, for each key with a distribution of compute times, its mean."""

    def __init__(self, seed: int, number: int, is_large: bool = False) -> None:
        self.random = random.Random(f"{seed}/{number}")
        self.scenario: Scenario = {"run": {"seed": self.between(1, 10**9)}}
        self.means: dict[str, str] = {}
        self.mode = self.pick(*MODES)
        self.counts = {"trainer": self.between(2, 8), "server": 0, "heter": 0, "standby": 0}
        self.steps = self.between(8, 24)
        self.racks = 1
        self.is_about_speed = self.chance(0.4)
        self.add_job()
        self.add_model()
        self.add_resources(0.3 if self.is_about_speed else 0.1)
        self.add_cluster()
        if not self.is_about_speed:
            self.add_limits()
        faults = self.pick(0, 0, 0, 1) if self.is_about_speed else self.between(1, 4)
        for index in range(faults):
            self.add_fault(f"fault f{index}")
        if is_large:
            self.enlarge(2 if self.mode == "allreduce" else 4, 10)

    def between(self, low: int, high: int) -> int:
        # random() is the one draw that Python keeps the same from version to version.
        return low + int(self.random.random() * (high - low + 1))

    def pick(self, *choices: Choice) -> Choice:
        return choices[self.between(0, len(choices) - 1)]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def micros(self, low_ms: float, high_ms: float) -> int:
        return int(1000 * low_ms * (high_ms / low_ms) ** self.random.random())

    def duration(self, low_ms: float, high_ms: float) -> str:
        return f"{self.micros(low_ms, high_ms)}us"

    def put(self, section: str, **keys: object) -> None:
        self.scenario.setdefault(section, {}).update(keys)

    def node(self, role: str) -> str:
        return f"{role}:{self.between(0, self.counts[role] - 1)}"

    def add_job(self) -> None:
        self.put("train", mode=self.mode, steps=self.steps)
        if self.mode != "allreduce":
            self.counts["server"] = self.between(1, 3)
        if self.chance(0.15):
            self.counts["heter"] = self.between(1, 2)
            self.put("heter", micro_batches=self.between(1, 3), compute=self.duration(0.2, 20))
        self.put("cluster", **{f"{role}s": count for role, count in self.counts.items() if count})
        if self.mode == "sync" and self.chance(0.15):
            self.put("barrier", quorum=self.counts["trainer"] - 1, late=self.pick("drop", "cancel"))
        if self.mode == "ssp":
            self.put("train", staleness=self.between(0, 3))
        if self.mode == "geo":
            self.put("train", k_steps=self.between(1, 5))
        if self.mode in ("async", "half_async") and self.chance(0.25):
            self.put("communicator", send_queue_size=self.between(1, 4))
        if self.mode == "half_async":
            self.put("train", threads=self.between(1, 3))
        if self.chance(0.08):
            self.put(f"node {self.node('trainer')}", start=self.duration(1, 60))
        if self.chance(0.08):
            self.put(f"node {self.node('trainer')}", steps=self.between(1, self.steps))

    def add_model(self) -> None:
        kind = self.pick("none", "none", "none", "linear", "mlp", "ctr")
        self.put("model", kind=kind)
        if kind != "none":
            self.put("data", rows=64, features=3)
            self.put("train", batch=4, optimizer=self.pick("sgd", "momentum", "adam"))
        if kind in ("mlp", "ctr"):
            self.put("model", hidden=3)

    def add_compute(self, section: str, mean: int, is_uneven: bool) -> None:
        shapes = [f"exponential({mean}us)", f"uniform(0, {2 * mean}us)",
                  f"lognormal({int(mean / 1.6487)}us, 1)", f"normal({mean}us, {mean // 10}us)"]
        self.put(section, compute=self.pick(*shapes) if is_uneven else f"{mean}us")
        if is_uneven:
            self.means[section] = f"{mean}us"

    def add_resources(self, often: float) -> None:
        self.add_compute("train", 10_000, self.chance(often))
        if self.chance(often):
            latency = self.duration(0.2, 20)
            self.put("network", latency=self.pick(latency, f"exponential({latency})"))
        if self.chance(often):
            self.put("model", size=f"{self.micros(0.1, 20)}kB")
            self.put("network", bandwidth="10Gbit/s")
            if self.chance(0.2):
                self.put(f"node {self.node('trainer')}", bandwidth="1Gbit/s")
        if self.chance(often / 2):
            self.add_compute(f"node {self.node('trainer')}", self.micros(12, 80), False)
        if self.mode == "allreduce":
            return
        if self.chance(often):
            self.put("train", update=self.duration(0.3, 40))
        if self.chance(0.3):
            self.put("checkpoint", every=self.pick("2", "5", "10", "50ms"),
                     save=self.duration(1, 200), restore=self.duration(1, 200))

    def add_cluster(self) -> None:
        """The keys that fewer jobs have."""
        has_links = "bandwidth" in self.scenario.get("network", {})
        if self.chance(0.15):
            self.racks = 2
            self.put("network", racks=self.racks)
        if self.racks > 1 and has_links:
            self.put("network", oversubscription=self.pick(2, 10))
        if self.mode == "allreduce":
            self.put("train", elastic=self.pick("no", "no", "yes"))
            self.put("collective", rounds=self.pick(1, 1, 1, 2))
        elif self.mode in ("sync", "async", "geo") and self.chance(0.08):
            self.put("cluster", runtime="paddle2")
            return
        elif self.chance(0.1):
            self.counts["standby"] = self.counts["server"]
            self.put("cluster", replicas=1, failover=self.duration(20, 500))
        if self.chance(0.08):
            self.put("train", total_steps=self.steps * self.counts["trainer"])
            del self.scenario["train"]["steps"]
        if self.mode == "allreduce":
            return
        self.put("model", placement=self.pick("sliced", "sliced", "even", "whole"))
        if self.scenario["model"]["kind"] == "none" and self.chance(0.1):
            self.put("sparse", rows=10**6, row_size="500B", ids=self.between(10, 5000),
                     zipf=self.pick(0, 1.1))
        if has_links and self.chance(0.1):
            self.put("train", update_rate=self.pick("1GB/s", "20GB/s"))
        if "checkpoint" in self.scenario and self.chance(0.1):
            self.put("checkpoint", rate="100MB/s")

    def add_limits(self) -> None:
        if self.chance(0.7):
            self.put("rpc", deadline=self.duration(100, 3000), retries=self.between(0, 3))
        if self.counts["heter"] and self.chance(0.7):
            self.put("heter", deadline=self.duration(200, 3000), retries=self.between(0, 2))
        if self.mode in ("sync", "ssp", "allreduce"):
            self.put("barrier", timeout=self.duration(80, 3000) if self.chance(0.85) else "never")
            if self.chance(0.1):
                self.put("barrier", finished="missing")
        if self.mode in ("sync", "ssp") and self.chance(0.4):
            self.put("barrier", on_timeout=self.pick("retry", "proceed", "evict"))
        if self.mode != "allreduce" and self.chance(0.25):
            self.put("heartbeat", every=self.duration(50, 500),
                     on_timeout=self.pick("evict", "abort"))
        self.put("run", stall_limit="2min")

    def add_fault(self, section: str) -> None:
        kind = self.pick("crash", "crash", "crash", "pause", "pause", "slow", "leave", "delay",
                         "drop", "duplicate", "partition", "reset")
        roles = ["trainer", "trainer", *(role for role, count in self.counts.items() if count)]
        role = "trainer" if kind == "leave" else self.pick(*roles)
        self.put(section, kind=kind, node=f"{role}:*" if self.chance(0.07) else self.node(role),
                 at=self.pick(self.duration(1, 200), f"step {self.between(1, self.steps)}"))
        self.refine_fault(section, kind, role)
        if kind == "crash" and self.chance(0.6):
            self.put(section, restart_after=self.duration(5, 5000))
        if kind not in ("crash", "leave") and (self.is_about_speed or self.chance(0.65)):
            self.put(section, **{"for": self.duration(5, 5000)})
            if self.chance(0.1):
                self.put(section, every="6s", count=self.between(2, 5))
        if kind == "slow":
            self.put(section, factor=self.pick(1.5, 3, 10, 100, 1000))
        if kind == "delay":
            self.put(section, by=self.pick("{}", "uniform(0, {})").format(self.duration(1, 5000)))
        if kind in ("delay", "drop", "duplicate", "reset"):
            self.put(section, direction=self.pick("out", "in", "both"),
                     probability=self.pick(1, 1, 0.5, 0.1))
            if self.chance(0.3):
                self.put(section, messages=self.pick(*MESSAGES))

    def refine_fault(self, section: str, kind: str, role: str) -> None:
        keys = self.scenario[section]
        if self.racks > 1 and kind != "leave" and self.chance(0.3):
            keys["node"] = f"rack:{self.between(0, 1)}"
        elif keys["node"] == "trainer:*" and "step" not in str(keys["at"]) and self.chance(0.5):
            keys["pick"] = "50%"
        elif role == "trainer" and "step" in str(keys["at"]) and self.chance(0.15):
            keys["at"] = f"{keys['at']} {self.pick('before', 'after')} push"
        if kind in ("delay", "drop", "partition") and self.chance(0.1):
            keys["peer"] = self.node("server" if self.counts["server"] else "trainer")

    def enlarge(self, wider: int, longer: int) -> None:
        """More trainers and steps than a forecast follows, with the faults as far into the job."""
        factors = {"trainers": wider, "heters": wider, "quorum": wider, "steps": longer,
                   "total_steps": wider * longer}
        for keys in self.scenario.values():
            for key in factors.keys() & keys.keys():
                keys[key] = int(str(keys[key])) * factors[key]
            if "at" in keys:
                keys["at"] = re.sub(r"\d+", lambda at: str(int(at[0]) * longer), str(keys["at"]))
