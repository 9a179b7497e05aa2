"""The installed tree, after a move to a folder with a space in its name."""

import os
import shlex
import shutil
import sys
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZipFile

import pytest

from support.build import BUILD, FREDNET, ROOT, SAMPLE, run
from support.rasters import assert_same, classes, read

pytestmark = pytest.mark.large
USER_PROGRAM = Path(__file__).with_name("use_library.c")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    return (folder / "prefix").rename(folder / "moved tree")


@pytest.fixture(scope="module")
def version():
    return run(FREDNET, "--version").stdout.split()[1].rstrip(",")


def test_the_driver_and_the_command_work(tree):
    env = {"GDAL_DRIVER_PATH": os.path.relpath(tree / "lib/gdalplugins")}
    script = f"""
import os
from osgeo import gdal
os.chdir("/")
gdal.Translate("{Path.cwd()}/a.tif", gdal.OpenEx("FREDNET:{SAMPLE}", open_options=["GSD=NATIVE"]))
"""
    run(sys.executable, "-c", script, env=env)
    Path("frednet").symlink_to(tree / "bin/frednet")
    run("./frednet", "map", SAMPLE, "b.tif", "--gsd", "native", env={"GDAL_DRIVER_PATH": "/nowhere"})
    for name in ("a.tif", "b.tif"):
        assert_same(read(name), classes(SAMPLE, GSD="NATIVE"))

    shutil.copytree(tree, "other tree", ignore=shutil.ignore_patterns("default.safetensors"))
    env = {"GDAL_DRIVER_PATH": "other tree/lib/gdalplugins"}
    assert "other tree/share" in run("gdalinfo", f"FREDNET:{SAMPLE}", env=env, check=False).stderr


def test_the_tree_is_whole_and_names_neither_source_nor_build(tree):
    for name in (
        "share/qgis/python/plugins/frednet/algorithms/__init__.py",
        "share/man/man1/frednet.1",
        "share/bash-completion/completions/frednet",
        "share/zsh/site-functions/_frednet",
        "share/fish/vendor_completions.d/frednet.fish",
        "share/frednet/classes/flair.csv",
        "share/doc/frednet/samples/ortho.tif",
    ):
        assert (tree / name).is_file()
    assert "Yann Collet" in (tree / "share/doc/frednet/copyright").read_text()
    assert not list(tree.rglob("__pycache__"))
    for name in ("bin/frednet", "lib/libfrednet.so", "lib/gdalplugins/gdal_FreDNet.so"):
        dynamic = run("readelf", "-d", tree / name).stdout
        assert "NEEDED" in dynamic and f"{BUILD}/" not in dynamic and f"{ROOT}/" not in dynamic


def test_cmake_finds_the_library(tree, version):
    Path("CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(frednet {version} REQUIRED)
add_executable(user "{USER_PROGRAM}")
target_link_libraries(user PRIVATE frednet::frednet)
""")
    run("cmake", "-S", ".", "-B", "made", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tree}")
    run("cmake", "--build", "made")
    assert run("made/user").stdout == f"{version}, 3 bands\n"


def test_pkg_config_finds_the_library(tree, version):
    env = {"PKG_CONFIG_PATH": str(tree / "lib/pkgconfig"), "LD_LIBRARY_PATH": str(tree / "lib")}
    flags = run("pkg-config", "--cflags", "--libs", f"frednet = {version}", env=env).stdout
    run(os.environ.get("CC", "cc"), "-std=c11", USER_PROGRAM, "-o", "user", *shlex.split(flags))
    assert run("./user", env=env).stdout == f"{version}, 3 bands\n"


def test_the_zip_is_the_installed_plugin_as_qgis_wants_it(tree, version):
    run(ROOT / "scripts/package", "qgis", env={"FREDNET_BUILD": str(Path.cwd())})
    plugins = tree / "share/qgis/python/plugins"
    installed = {str(f.relative_to(plugins)): f.read_bytes() for f in plugins.rglob("*") if f.is_file()}
    with ZipFile(f"packages/frednet-qgis-{version}.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == installed
    metadata = ConfigParser(interpolation=None)
    metadata.read_string(installed["frednet/metadata.txt"].decode())
    assert metadata["general"]["version"] == version
