"""Find the CUDA code that a project compiles, and say whether it can do without."""

import re
from dataclasses import dataclass, field

from envgen.catalog.package_facts import PackageFacts, Removal
from envgen.inputs.project.code.python_file import Import
from envgen.inputs.project.code.usage import CodeFile, Use, is_side_folder
from envgen.inputs.project.tree import Tree, folder_of, name_of
from envgen.model import Source

_BUILD_FILE = re.compile(r"setup[\w-]*\.py|build[\w-]*\.py|makefile.*|cmakelists\.txt|.*\.sh")
_COMPILES = re.compile(
    r"^[^#\n]*?(nvcc|CUDAExtension|find_package\(CUDA|\.cu\b)", re.MULTILINE | re.IGNORECASE
)
# Setup scripts are copied about with their code to locate nvcc, so there the word alone shows nothing.
_PYTHON_COMPILES = re.compile(r"^[^#\n]*?(CUDAExtension|\w\.cu\b|\*\.cu)", re.MULTILINE)
_MODULE_NAME = re.compile(r"""(?:Extension\(|extension\(|\bname\s*=)\s*["']([\w.]+)["']""")
_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*[<"]([\w/.]+)""", re.MULTILINE)
_MAX_FILES = 500


@dataclass
class Extensions:
    modules: set[str] = field(default_factory=set)  # what building the project adds to its own modules
    required: list[Use] = field(default_factory=list)
    optional: list[Use] = field(default_factory=list)
    removed: list[tuple[Removal, Use]] = field(default_factory=list)


def find_extensions(tree: Tree, files: list[CodeFile], facts: PackageFacts) -> Extensions:
    found = Extensions()
    cuda = [file for file in tree.ending(".cu") if not is_side_folder(folder_of(file))][:_MAX_FILES]
    imports = [(item, code) for code in files if not _is_test(code) for item, _ in code.imports]
    for file in [file for file in tree.files if _BUILD_FILE.fullmatch(name_of(file).lower())][:_MAX_FILES]:
        text = tree.read(file) if cuda or file.endswith(".py") else ""
        modules = set(_MODULE_NAME.findall(text)) if "xtension" in text else set()
        found.modules |= {module.partition(".")[0] for module in modules if not facts.distribution_of(module)}
        pattern = _PYTHON_COMPILES if file.endswith(".py") else _COMPILES
        if cuda and not is_side_folder(folder_of(file)) and (match := pattern.search(text)):
            use = Use("a build of CUDA code", Source(file, text.count("\n", 0, match.start()) + 1))
            users = [(item, code) for item, code in imports if item.module in modules]
            is_optional = bool(users) and all(
                item.when == "guarded" or _has_fallback(code, imports) for item, code in users
            )
            (found.optional if is_optional else found.required).append(use)
    at_run_time = (code for code in files if not code.side and not _BUILD_FILE.fullmatch(name_of(code.file)))
    for code in at_run_time if cuda else ():
        uses = [Use("CUDA code compiled at run time", use.place) for use in code.compiles[:1]]
        (found.optional if uses and _has_fallback(code, imports) else found.required).extend(uses)
    for file in cuda if found.required else ():
        text = tree.read(file)
        for match in _INCLUDE.finditer(text):
            if removal := facts.removals.get(match[1]):
                found.removed.append(
                    (removal, Use(match[1], Source(file, text.count("\n", 0, match.start()) + 1)))
                )
    return found


def _has_fallback(wrapper: CodeFile, imports: list[tuple[Import, CodeFile]]) -> bool:
    """Say whether the file that loads an extension is itself imported only on trial."""
    if wrapper.is_shared:
        return False
    users = [item for item, code in imports if wrapper.module in item.parts and code is not wrapper]
    return bool(users) and all(item.when == "guarded" for item in users)


def _is_test(code: CodeFile) -> bool:
    return code.side or name_of(code.file).startswith("test_")
