"""How long a job that is past a limit takes to be refused, under a cap on its memory."""

import os
import tempfile
import time

from measuring import machine, verdict

from support import past_limits


def main():
    print(machine())
    print("| Limit | Seconds | Of the processor | Cap in GB |\n|---|---|---|---|")
    missed = []
    for name, job in past_limits.JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            past_limits.write_scenes()
            arguments = job.make()
            started, used = time.perf_counter(), sum(os.times()[2:4])
            result = job.run(arguments)
            seconds, used = time.perf_counter() - started, sum(os.times()[2:4]) - used
            assert job.words in result.stderr, result.stderr
            os.chdir("/")
        if seconds >= 1 or job.gigabytes > 1:
            missed.append(name.replace("_", " "))
        print(f"| {name.replace('_', ' ')} | {seconds:.2f} | {used:.2f} | {job.gigabytes} |")
    print(verdict(not missed, "Each refusal within a second and 1 GB"), *missed, sep="; ")


if __name__ == "__main__":
    main()
