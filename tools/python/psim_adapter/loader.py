"""Imports the adapter from the text that psim carries, so that nothing is installed or looked for.

psim runs this file first. SOURCES holds each module as a form feed, its full name and a text.
"""
import importlib
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType

PACKAGE = "psim_adapter"


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: str) -> None:
        self.texts = {PACKAGE: ""}
        for part in sources.split("\f")[1:]:
            name, _, text = part.partition("\n")
            self.texts[name] = text

    def find_spec(self, fullname: str, path: object = None,
                  target: object = None) -> "importlib.machinery.ModuleSpec | None":
        if fullname not in self.texts:
            return None
        return importlib.machinery.ModuleSpec(fullname, self, is_package=fullname == PACKAGE)

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.texts[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # A script's imports do not search the current folder.
    sys.meta_path.insert(0, Importer(globals()["SOURCES"]))
    importlib.import_module(f"{PACKAGE}.server").serve()
