"""How long a job that is past a limit takes to be refused, under a cap of 1 GB."""

import os
import tempfile
import time

from measuring import machine, verdict

from support import past_limits


def main():
    print(machine())
    print("| Limit | Seconds | Of the processor |\n|---|---|---|")
    slowest = 0.0
    for name, (make, words) in past_limits.JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            past_limits.write_scenes()
            arguments = make()
            started, used = time.perf_counter(), sum(os.times()[2:4])
            result = past_limits.run_capped(arguments)
            seconds, used = time.perf_counter() - started, sum(os.times()[2:4]) - used
            assert words in result.stderr, result.stderr
            os.chdir("/")
        slowest = max(slowest, seconds)
        print(f"| {name.replace('_', ' ')} | {seconds:.2f} | {used:.2f} |")
    print(verdict(slowest < 1, "Each refusal within a second"))


if __name__ == "__main__":
    main()
