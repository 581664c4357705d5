import re
from pathlib import Path

import yaml

from tests.support.programs import require_program, run_and_capture

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]


def test_promtool_validates_config_rules_and_rule_tests():
    promtool = require_program("promtool", "prometheus")
    run_and_capture(promtool, "check", "config", PROMETHEUS / "prometheus.yml")
    assert f"{len(RULES)} rules found" in run_and_capture(
        promtool, "check", "rules", PROMETHEUS / "alerts.yml"
    )
    run_and_capture(promtool, "test", "rules", PROMETHEUS / "alerts.test.yml")


def test_promtool_validates_breaking_story_rule():
    run_and_capture(
        require_program("promtool", "prometheus"), "test", "rules", PROMETHEUS / "stories.test.yml"
    )


def test_each_alert_has_firing_and_inactive_test_cases():
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    cases = {
        (case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]
    }
    assert cases == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_each_alert_links_to_its_runbook_entry():
    entries = re.findall(r"^## (StreamTrtd\w+)$", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    assert {rule["alert"]: rule["annotations"]["runbook"] for rule in RULES} == {
        entry: f"docs/runbook.md#{entry.lower()}" for entry in entries
    }
