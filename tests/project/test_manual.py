"""The man page and the completions, as groff and the shells read them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from osgeo import gdal

from support.build import BUILD, FREDNET, run

SHARE = BUILD / "share"
BASH = """
. "$1"
compopt() { echo "<$2>"; }
COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2)) word=${*: -1}
_frednet frednet "${word#=}" "${*: -2:1}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
# Only an interactive zsh completes. It is given a line and a tab, and then a key that shows the line.
ZSH = """
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -uD"
zpty -w shell 'show() { print -r -- $BUFFER >>lines; BUFFER= }; zle -N show; bindkey ^B show'
for line in ${@:2}; do zpty -wn shell $line$'\\t\\C-b'; done
zpty -w shell exit
zpty -r shell >/dev/null
"""


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def helps():
    """Each command's flags, with their text."""
    commands = re.findall(r"^  (\w+) ", run(FREDNET, "--help").stdout, re.M)
    assert {"map", "train", "info"} < set(commands)
    flags = re.compile(r"^  (--[\w-]+) \S* +(.*)", re.M)
    return {name: dict(flags.findall(run(FREDNET, name, "--help").stdout)) for name in commands}


def test_the_man_page_has_every_flag_and_option(helps):
    words = ("-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n")
    # groff has a fault of its own, which a preloaded sanitizer would end it for.
    page = run(program("groff"), *words, SHARE / "man/man1/frednet.1", env={"LD_PRELOAD": ""})
    assert page.stderr == ""
    sections = {part.split()[0]: " ".join(part.split()) for part in page.stdout.split("\n   frednet ")}
    for command, flags in helps.items():
        assert flags
        for flag, text in flags.items():
            assert re.search(f"{flag} (\\S+ )?{re.escape(text)}", sections[command])
    options = gdal.GetDriverByName("FreDNet").GetMetadataItem("DMD_CREATIONOPTIONLIST")
    assert re.findall(r"^ +([A-Z_]+)=", page.stdout, re.M) == re.findall(r'name="(\w+)"', options)


def bash(*words):
    script = SHARE / "bash-completion/completions/frednet"
    return run("bash", "-c", BASH, "-", script, "frednet", *words).stdout.split()


def test_bash(helps):
    assert bash("") == ["--help", "--version", *helps]
    for command, flags in helps.items():
        assert bash(command, "--") == ["--help", *flags]
    assert bash("map", "--tta", "") == bash("map", "--tta", "=") == ["NONE", "FLIPS", "D4"]
    assert bash("map", "--tta", "=", "F") == ["FLIPS"]
    assert bash("map", "--aoi", "") == bash("map", "--quiet", "or") == ["<default>"]
    assert bash("batch", "--out", "") == ["<dirnames>"]
    assert bash("map", "--tile", "") == bash("nonsense", "--") == []


def test_zsh():
    Path("ortho.tif").touch()
    Path("orchards").mkdir()
    completed = {
        "ev": "evaluate",
        "map --min-c": "map --min-confidence=",
        "map --tta F": "map --tta FLIPS",
        "map ort": "map ortho.tif",
        "train --out or": "train --out orchards",
        "train --tt": "train --tt",
    }
    lines = (f"frednet {line}" for line in completed)
    run(program("zsh"), "-fc", ZSH, "-", SHARE / "zsh/site-functions", *lines, env={"TERM": "xterm"})
    found = [line.rstrip("/ ") for line in Path("lines").read_text().splitlines()]
    assert found == [f"frednet {line}" for line in completed.values()]


def test_fish(helps):
    def fish(line):
        script = shlex.quote(str(SHARE / "fish/vendor_completions.d/frednet.fish"))
        command = f"source {script}; complete -C 'frednet {line}'"
        result = run(program("fish"), "--no-config", "-c", command, env={"HOME": str(Path.cwd())})
        assert result.stderr == ""
        return dict(line.split("\t") for line in result.stdout.splitlines())

    assert set(fish("")) == set(helps)
    for command, flags in helps.items():
        assert fish(f"{command} --") == flags
    assert set(fish("map --tta ")) == {"NONE", "FLIPS", "D4"}


def test_a_wrong_kind_or_a_full_disk_is_an_error():
    for words in ((), ("pdf",), ("man", "bash")):
        result = run(FREDNET, "--generate", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "") and "man, bash" in result.stderr
    result = run("sh", "-c", '"$0" --generate man >/dev/full', FREDNET, check=False)
    assert result.returncode == 1 and "cannot write" in result.stderr
