"""`fits()` beside the real scheduler, on 2,100 pairs of node and pod."""

from collections import Counter

from tests.benchmarks.month import emptied, use_data_folder
from tests.controlplane.kubelets import Kubelets
from tests.controlplane.plane import ControlPlane

SEEDS, NODES, TRIALS = 7, 25, 12


def main(options):
    use_data_folder(emptied(options.folder / "fit"))
    from tests.preview.scheduler_trials import Trials

    outcomes, wrong = Counter(), []
    with ControlPlane() as plane:
        kube = Kubelets(plane)
        for seed in range(100, 100 + SEEDS):
            kube.reset()
            trials = Trials(kube, seed, NODES)
            for number in range(TRIALS):
                trials.run(number)
            outcomes += trials.outcomes
            wrong += trials.wrong
            for each in trials.wrong:
                print(f"  Seed {seed}, {each}")
            print(f"  {len(wrong)} wrong of {outcomes.total():,} pairs: {dict(outcomes)}", flush=True)
    assert not wrong
