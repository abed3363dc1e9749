import tomllib
from pathlib import Path

from known import CATALOG

from envgen.doctor.diagnosis import diagnose
from envgen.doctor.messages import Speaker
from envgen.doctor.present import as_data

REPORTS = tomllib.loads(Path(__file__).with_name("reports.toml").read_text(encoding="utf-8"))


def answer(text, language="en"):
    return as_data(diagnose(text, CATALOG), Speaker(CATALOG.diagnostics, language))


def answer_to(name, language="en"):
    return answer(REPORTS[name]["text"], language)
