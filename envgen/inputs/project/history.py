"""Find the day on which a project's Python code last changed."""

from datetime import UTC, date, datetime
from itertools import islice
from pathlib import Path

from envgen.inputs.project.tree import CODE, Tree, is_inside

_MAX_COMMITS = 300


def last_code_change(tree: Tree, with_notebooks: bool) -> date | None:
    """Ask the project's own .git folder, or else the files' times, which an archive keeps."""
    seconds = _last_commit_time(tree.root, (b".py", b".ipynb") if with_notebooks else (b".py",))
    if seconds is None:
        times = (int((tree.root / file).stat().st_mtime) for file in tree.ending(*CODE)[:1000])
        seconds = max(times, default=0)
    # Reproducible archives date everything 1970 or 1980, and a fresh copy says nothing either.
    now = datetime.now(UTC)
    if not datetime(2010, 1, 1, tzinfo=UTC).timestamp() < seconds < now.timestamp() - 30 * 86400:
        return None
    return datetime.fromtimestamp(seconds, UTC).date()


def _last_commit_time(root: Path, endings: tuple[bytes, ...]) -> int | None:
    """Read git's files directly: the git program runs commands that a repository's settings name."""
    git = root / ".git"
    if not git.is_dir() or _reaches_outside(git, root):
        return None
    from dulwich.diff_tree import tree_changes
    from dulwich.object_store import DiskObjectStore
    from dulwich.objects import Commit
    from dulwich.refs import DiskRefsContainer

    store = DiskObjectStore(str(git / "objects"))
    try:
        commit = store[DiskRefsContainer(str(git))[b"HEAD"]]
        for _ in range(_MAX_COMMITS):
            if not isinstance(commit, Commit):
                return None
            # The first commit, or the edge of a shallow clone.
            if not commit.parents or commit.parents[0] not in store:
                break
            parent = store[commit.parents[0]]
            changes = tree_changes(store, getattr(parent, "tree", None), commit.tree)
            entries = (entry for change in islice(changes, 10_000) for entry in (change.old, change.new))
            if any(entry and (entry.path or b"").endswith(endings) for entry in entries):
                break
            commit = parent
        return int(getattr(commit, "commit_time", 0))
    except Exception:  # dulwich has no one class for a damaged repository, and the date is only a hint
        return None
    finally:
        store.close()


def _reaches_outside(git: Path, root: Path) -> bool:
    if not is_inside(git, root) or (git / "objects/info/alternates").exists():
        return True
    return any(path.is_symlink() or not (path.is_dir() or path.is_file()) for path in git.rglob("*"))
