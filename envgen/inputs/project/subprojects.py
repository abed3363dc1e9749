"""Tell a folder of several projects from one project with several parts."""

from collections import Counter
from pathlib import Path

from envgen.catalog.package_facts import PackageFacts
from envgen.errors import InputError
from envgen.inputs.project.code.usage import CodeFile, is_side_folder
from envgen.inputs.project.declared.declaration import Declaration, Weight
from envgen.inputs.project.declared.documents import has_manifest, read_declarations
from envgen.inputs.project.tree import Tree, folder_of
from envgen.model.versions import overlap
from envgen.util.quoting import quote

_MAX_SUBPROJECTS = 200


def refuse_several(tree: Tree, files: list[CodeFile], folder: Path, facts: PackageFacts) -> None:
    files = [code for code in files if not is_side_folder(folder_of(code.file))]
    if has_manifest(tree, "") or _runs_from_the_top(files):
        return
    top = _frameworks(tree, facts, "", Weight.REMARK)
    if any(item.weight <= Weight.README for item in top):  # then a package is a part, and no project
        files = [code for code in files if f"{code.file.partition('/')[0]}/__init__.py" not in tree.paths]
    for depth in (1, 2):
        sizes = Counter(_child(code, depth) for code in files if code.file.count("/") >= depth)
        declared = {
            child: _frameworks(tree, facts, child) for child, _ in sizes.most_common(_MAX_SUBPROJECTS)
        }
        declaring = [items for items in declared.values() if items]
        if len(declaring) > 1 and not all(_agrees(items, top) for items in declaring):
            computing = {_child(code, depth) for code in files if code.frameworks}
            found = sorted(child for child, items in declared.items() if items or child in computing)
            raise InputError(
                f"{folder} holds {len(found)} projects: {', '.join(found)}.",
                "Name one of them.",
                [f"envgen needs {quote((folder / child).as_posix())}" for child in found],
            )


def _child(code: CodeFile, depth: int) -> str:
    return "/".join(code.file.split("/")[:depth])


def _runs_from_the_top(files: list[CodeFile]) -> bool:
    """A script that only downloads or prepares data does not tie the folders beside it together."""
    parts = {part for code in files for part in code.file.removesuffix(".py").split("/")[-3:]}
    return any(
        code.frameworks or code.is_entry or any(item.top in parts for item, _ in code.imports)
        for code in files
        if "/" not in code.file and code.file != "__init__.py"
    )


def _frameworks(
    tree: Tree, facts: PackageFacts, folder: str, weakest: Weight = Weight.README
) -> list[Declaration]:
    items = read_declarations(tree, facts, folder, nested=False).items
    return [item for item in items if item.name in facts.frameworks and item.weight <= weakest]


def _agrees(child: list[Declaration], top: list[Declaration]) -> bool:
    """The chapters of a tutorial only repeat, in prose, the version that its front page names."""
    stated = next((item for item in top if item.specifier), None)
    return (
        stated is not None
        and all(item.weight is not Weight.MANIFEST and item.name == stated.name for item in child)
        and any(overlap(item.specifier, stated.specifier) for item in child)
    )
