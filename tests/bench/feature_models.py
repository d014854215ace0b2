"""Times `brokersmith model analyze` beside flamapy, in CPU seconds, and checks that they agree.

    python3 tests/bench/feature_models.py PATH/TO/brokersmith MODEL.uvl...
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

COUNTING_LIMIT = 10


def flamapy(path):
    """Prints a line once the SAT analyses are done, and another if counting ends in time."""
    from flamapy.interfaces.python.flamapy_feature_model import FLAMAFeatureModel

    start = time.process_time()
    model = FLAMAFeatureModel(path)
    core, dead = model.core_features(), model.dead_features()
    analysed = time.process_time()
    print(json.dumps([analysed - start, len(core), len(dead)]), flush=True)
    limit = int(analysed) + 1 + COUNTING_LIMIT
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    if model.configurations_number() is not None:
        print(time.process_time() - analysed)


def run(*command):
    """Gives its stdout and its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare(brokersmith, paths):
    print("| Model | Features | Brokersmith, all analyses | flamapy, core and dead | flamapy, counting |")
    print("|---|---|---|---|---|")
    for path in paths:
        output, seconds = run(brokersmith, "model", "analyze", "--json", path)
        ours = json.loads(output)
        lines = run(sys.executable, __file__, "--flamapy", path)[0].splitlines()
        (theirs, core, dead), *counting = map(json.loads, lines)
        if (core, dead) != (len(ours["core"]), len(ours["dead"])) or not ours["configurations"].isdigit():
            sys.exit(f"{path}: flamapy finds {core} core and {dead} dead features; we give {ours}")
        counted = f"{counting[0]:.2f} s" if counting else f"over {COUNTING_LIMIT} s"
        print(f"| {Path(path).stem} | {ours['features']:,} | {seconds:.2f} s | {theirs:.2f} s | {counted} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    elif sys.argv[1] == "--flamapy":
        flamapy(sys.argv[2])
    else:
        compare(sys.argv[1], sys.argv[2:])
