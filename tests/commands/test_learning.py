"""What psim learns from data, against NumPy and against optima that were found apart from it."""
import h5py
import numpy as np
import pytest


def run(psim, text, *arguments, **options):
    return psim.summary(psim.write("s.ini", text), "-o", "run.h5", *arguments, **options)


def last_parameters(psim):
    with h5py.File(psim.folder / "run.h5") as record:
        parameters = record["snapshots/parameters"]
        return parameters["weight"][-1].ravel(), parameters["bias"][-1].item()


def descend(x, y, trainers, batch, rate, steps):
    """Least squares by SGD on one machine, over the rows that all trainers take in each step."""
    shards = [np.arange(t, len(y), trainers) for t in range(trainers)]
    batches = [[shard[i:i + batch] for i in range(0, len(shard), batch)] for shard in shards]
    weight, bias = np.zeros(x.shape[1]), 0.0
    for step in range(steps):
        rows = np.concatenate([own[step % len(own)] for own in batches])
        slopes = 2 * (x[rows] @ weight + bias - y[rows]) / len(rows)
        weight -= rate * x[rows].T @ slopes
        bias -= rate * slopes.sum()
    return weight, bias


def test_three_trainers_under_mpirun_equal_one_machine_on_wine(psim, public_data):
    path = public_data / "winequality-red.csv"
    run(psim, f"[data]\nfile = {path}\nstandardize = yes\n[train]\nsteps = 200", ranks=4)
    table = np.loadtxt(path, delimiter=";", skiprows=1)
    x = (table[:, :-1] - table[:, :-1].mean(0)) / table[:, :-1].std(0)
    expected = descend(x, table[:, -1], trainers=3, batch=24, rate=0.01, steps=200)
    assert np.append(*last_parameters(psim)) == pytest.approx(np.append(*expected), abs=1e-4)


def test_a_test_file_is_matched_by_name_and_scaled_like_the_training_file(psim):
    random = np.random.default_rng(1)
    train, test = random.normal(5, 3, (50, 4)), random.normal(7, 1, (9, 4))
    train[:, 1] = 0.1
    np.savetxt(psim.folder / "a.csv", train, delimiter=",", header="p,q,r,y", comments="")
    np.savetxt(psim.folder / "b.csv", test[:, ::-1], delimiter=";", header="Y;r;q;p", comments="")
    summary = run(psim, "[data]\nfile = a.csv\ntest_file = b.csv\nstandardize = yes\n"
                        "[train]\nbatch = 5\nsteps = 30")

    def scaled(table):
        return (table - train.mean(0))[:, :3] / (train.std(0)[:3] + [0, np.inf, 0])

    weight, bias = descend(scaled(train), train[:, 3], trainers=3, batch=5, rate=0.01, steps=30)
    assert np.append(*last_parameters(psim)) == pytest.approx(np.append(weight, bias), abs=1e-5)
    errors = scaled(test) @ weight + bias - test[:, 3]
    assert summary["test_loss"] == pytest.approx(np.mean(errors ** 2), rel=1e-5)


@pytest.mark.parametrize("test, message", [
    ("a,c,y\n1,2,0\n", "column 2 (c): the training file has no such column"),
    ("1,0\n", "it has 1 feature, but the training file has 2"),
    ("1,2,7\n", "the label 7 of row 1 is not in the training file"),
    ("0 1:2\n", "its format is libsvm"),
])
def test_a_test_file_that_does_not_match_is_refused(psim, test, message):
    psim.write("a.csv", "a,b,y\n1,2,0\n3,4,1\n5,6,0\n")
    psim.write("b.csv", test)
    psim.write("s.ini", "[data]\nfile = a.csv\ntest_file = b.csv\n[model]\nkind = logistic")
    assert message in psim("s.ini", status=2).stderr


@pytest.mark.parametrize("labels, classes",
                         [("3 5 3", 2), ("0 1 2", 3), ("a b c", 3), ("1 2 3", 0)])
def test_mlp_tells_classes_from_quantities(psim, labels, classes):
    psim.write("a.csv", "x,y\n" + "".join(f"1,{label}\n" for label in labels.split()))
    assert run(psim, "[data]\nfile = a.csv\n[model]\nkind = mlp")["data"]["classes"] == classes


@pytest.mark.parametrize("file, kind, standardize, l2, rate, steps, optimum", [
    ("winequality-red.csv", "linear", "yes", 0, 0.2, 200, 0.416767167),
    ("heart_scale", "logistic", "no", 0.01, 0.5, 200, 0.369595638),
    ("agaricus.txt.train", "logistic", "no", 0.01, 0.5, 400, 0.142680557),
    ("breast_cancer.csv", "logistic", "yes", 0.01, 0.3, 200, 0.099591375),
])
def test_full_batches_reach_the_optimum(psim, public_data, file, kind, standardize, l2, rate, steps,
                                        optimum):
    has_test = file.startswith("agaricus")
    summary = run(psim, f"[data]\nfile = {public_data / file}\nstandardize = {standardize}\n"
                        + f"test_file = {public_data}/agaricus.txt.test\n" * has_test +
                        f"[model]\nkind = {kind}\nl2 = {l2}\n[record]\nevery = 1000\n"
                        f"[train]\nbatch = all\noptimizer = momentum\n"
                        f"learning_rate = {rate}\nsteps = {steps}")
    assert summary["loss"] == pytest.approx(optimum, abs=1e-6)
    assert not has_test or round(summary["test_accuracy"] * 1611) == 1582


@pytest.mark.parametrize("mode", ["sync", "async", "half_async", "geo", "ssp", "allreduce"])
def test_every_mode_comes_near_the_optimum_on_heart(psim, public_data, mode):
    summary = run(psim, f"[data]\nfile = {public_data}/heart_scale\nshuffle = yes\n"
                        f"[model]\nkind = logistic\nl2 = 0.01\n[train]\nmode = {mode}\n"
                        f"learning_rate = 0.05\nbatch = 30\nepochs = 400\n"
                        f"compute = lognormal(10ms, 0.3)")
    assert 0.369595 <= summary["loss"] < 0.369595638 + 0.005


def test_unscaled_wine_diverges_and_the_report_suggests_standardize(psim, public_data):
    psim.write("s.ini", f"[data]\nfile = {public_data}/winequality-red.csv\n[train]\nepochs = 5")
    report = psim("s.ini", status=1).stdout
    assert "diverged" in report and "standardize" in report


@pytest.mark.parametrize("name, workers, steps, quorum, seconds", [
    ("AR", 4, 44, 4, 45.29), ("AR", 4, 44, 3, 20.16), ("SE", 32, 45, 32, 7.692),
    ("SE", 32, 45, 31, 7.222),
])
def test_measured_stragglers_set_the_step_time(psim, public_data, name, workers, steps, quorum,
                                               seconds):
    trace = public_data / f"straggler_{name}_compute_ms.csv"
    summary = run(psim, f"[cluster]\ntrainers = {workers}\n[model]\nkind = none\n"
                        f"[network]\nlatency = 0\n[barrier]\nquorum = {quorum}\nlate = cancel\n"
                        f"[train]\nsteps = {steps}\n"
                        f"compute = trace({trace}, compute_ms)")
    assert summary["time"] / steps == pytest.approx(seconds, rel=2.5e-4)


def test_trainers_replay_workers_in_natural_order_and_wrap(psim):
    psim.write("t.csv", "worker,t_s\nn10,100\nn2,1\nn2,10\n")
    text = "[model]\nkind = none\n[network]\nlatency = 0\n[train]\nsteps = 3\n" \
           "compute = trace(t.csv, t_s)\n[cluster]\ntrainers = "
    assert [round(run(psim, text + count)["time"]) for count in "12"] == [1 + 10 + 1, 300]


TEACHER = "[data]\nsynthetic = teacher\nrows = 6000\n" \
          "[train]\noptimizer = adam\nlearning_rate = 0.02\nepochs = 12\n[model]\nkind = "


def test_a_linear_teacher_is_learned_down_to_its_noise(psim):
    assert run(psim, TEACHER + "linear")["loss"] == pytest.approx(0.1 ** 2, rel=0.15)


@pytest.mark.parametrize("kind", ["logistic", "softmax\n[data]\nclasses = 4", "mlp", "ctr"])
def test_a_teacher_can_be_learned_and_random_labels_cannot(psim, kind):
    assert run(psim, TEACHER + kind)["accuracy"] > 0.75
    assert run(psim, TEACHER + kind, "--set", "data.synthetic=uniform")["accuracy"] < 0.7


def test_ctr_learns_a_signal_planted_in_the_ids_of_a_slot_file(psim):
    random = np.random.default_rng(2)
    ids = random.integers(0, 2 ** 63, 40)
    for name in "ab":
        psim.write(name, "".join(
            f"click:{int(user < 20)} dense_feature:{random.random()} 1:{ids[user]} 2:{other}\n"
            for user, other in random.integers(0, 40, (1500, 2))))
    text = "[data]\nfile = a\ntest_file = b\n[model]\nkind = ctr\n[train]\noptimizer = adam\n"
    assert run(psim, text + "epochs = 3")["test_accuracy"] == 1
    assert run(psim, text + "epochs = 3", "--set", "data.ignore=1")["test_accuracy"] < 0.6


def test_the_data_seed_keeps_the_rows_from_seed_to_seed(psim):
    def digest(seed, text=""):
        return run(psim, text, "--seed", seed)["parameters_digest"]

    assert digest(1) != digest(2) == digest(1, "[data]\nseed = 2")


def test_shuffling_changes_the_order_of_an_epoch_but_not_its_rows(psim):
    def parameters(batch, shuffle):
        run(psim, f"[data]\nrows = 100\nshuffle = {shuffle}\n[train]\nbatch = {batch}\nepochs = 2")
        return np.append(*last_parameters(psim))

    assert parameters("all", "yes") == pytest.approx(parameters("all", "no"), abs=1e-7)
    assert parameters(4, "yes") != pytest.approx(parameters(4, "no"), abs=1e-4)
