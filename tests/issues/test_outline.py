import pytest

from contextui.core import outline


def shape(markdown):
    def drawn(step):
        return step.title + (f"({', '.join(map(drawn, step.children))})" if step.children else "")

    return ", ".join(map(drawn, outline.parse(markdown).steps))


@pytest.mark.parametrize(
    ("markdown", "steps"),
    [
        ("# Plan\n## Step 1: Model\n- a\n- b\n## Step 2: View\n- c\n## Approach\n- d", "Model, View"),
        ("## Steps\n### 1. Model\n- a\n### 2) View\n1. Form\n   - b\n2. List", "Model, View(Form, List)"),
        ("## Phase 1 — Data\n### 1.1 Model\n- [ ] Id\n- a\n## **Phase 2** - Testing", "Data(Model(Id)), Testing"),
        ("## 1. Context\n- a\n## 2. Build\n## Risks\n### 1. Outage\n- b", "Build"),
        ("## Phase 1\n#### Tasks\n1. Model\n#### Verification\n1. Run it", "Phase 1(Model)"),
        ("# Phase 2: Payments\n- Form\n  - Card\n- Invoice", "Form(Card), Invoice"),
        ("## Steps\n1. Model\n## Testing\n- a\n### By hand\n- b", "Model"),
        ("# Cover the parser\n## Testing\n- Empty input", "Empty input"),
        ("## 3 ways to pay\n- Card\n## Part of it\n- Cash\n##\n", "Card, Cash"),
        ("- Model\n\n```\n## Step 1: Code\n```", "Model"),
    ],
)
def test_steps_are_found_as_agents_write_them(markdown, steps):
    assert shape(markdown) == steps


def test_details_describe_their_step_and_verification_is_the_criteria():
    found = outline.parse("## Step 1: Model\r\nIn `a.py`:\r\n- id\r\n  - unique\r\n- name\r\n## Verification\r\n1. Run")
    assert [(step.title, step.description) for step in found.steps] == [
        ("Model", "In `a.py`:\n\n- id\n  - unique\n- name")
    ]
    assert found.success_criteria == "1. Run"
