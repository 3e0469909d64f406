"""Task lists in the shapes that Kiro, spec-kit, OpenSpec and agents write."""

import pytest

from contextui.core import outline
from contextui.transfer.formats import checkpoints
from tests.support import approve_plan, titles

MARKS = {"open": "", "in_progress": "~", "closed": "✓"}

KIRO = """\
# Implementation Plan

## Overview
- Built on the existing cart

## Tasks

- [x] 1. Set up the module
  - Create the package
  - _Requirements: 1.1_

- [-] 2. Take payments


  - [x] 2.1 Card form
    - Never post the number
  - [~] 2.2 Webhook handler
    1. Verify
    2. Store
  - [ ]* 2.3 Property test
    - **Validates: Requirements 2.1**

## Notes
- Tasks marked with `*` are optional
"""
SPEC_KIT = """\
---
description: "Tasks for the shop"
---

# Tasks: Shop

## Format: `[ID] [P?] Description`
- **[P]**: Can run in parallel

## Phase 1: Setup

**Purpose**: Groundwork

- [X] T001 Make the folders

## Phase 2: Checkout 🎯

### Tests for Checkout
- [ ] T002 [P] Contract test

### Implementation for Checkout
- [ ] T003 Card form

## Phase N: Polish
- [ ] T004 Write the guide

## Implementation Strategy
### MVP First
1. Complete Phase 1
2. Stop and validate
"""


def shape(markdown):
    def drawn(step):
        children = f"({', '.join(map(drawn, step.children))})" if step.children else ""
        return MARKS[step.status] + step.title + children

    return ", ".join(map(drawn, outline.parse(markdown).steps))


@pytest.mark.parametrize(
    ("markdown", "steps"),
    [
        (KIRO, "✓1. Set up the module, ~2. Take payments(✓2.1 Card form, 2.2 Webhook handler, 2.3 Property test)"),
        (
            SPEC_KIT,
            "Setup(✓T001 Make the folders), Checkout 🎯(T002 [P] Contract test, T003 Card form), "
            "Phase N: Polish(T004 Write the guide)",
        ),
        (
            "## 1. Build\n- [ ] 1.1 Form\n  - Acceptance criteria:\n    - [ ] It pays\n"
            "## 2. Notes\n- [ ] 2.1 Write them",
            "Build(1.1 Form), Notes(2.1 Write them)",
        ),
        (
            "### Task 1: Form\n**Files:**\n- Create: `a.py`\n\n- [ ] Write the test\n- [ ] Run it",
            "Form(Write the test, Run it)",
        ),
        ("## ✅ Phase 1: Form\n**Acceptance Criteria:**\n- [ ] It pays\n\n**Tasks:**\n- [ ] Draw it", "Form(Draw it)"),
        ("## Phase 1: Form\n1. Background reading\n\n- [ ] Draw it", "Form(Draw it)"),
        (
            "## Phase 1: Form\n- [ ] Draw\n### Success Criteria:\n#### Automated Verification:\n- [ ] It builds",
            "Form(Draw)",
        ),
        ("- [ ] Form\n- Needs the new keys\n- [ ] Hook", "Form, Hook"),
        ("- Backend\n  - [x] Model\n  - [ ] View\n  - Mind the cache", "Backend(✓Model, View)"),
        ("- [x] Form\n- Hook\n  - Verify", "✓Form, Hook(Verify)"),
        ("- [x] Form\n\n## What changed\n1. Added a form\n\n## Next steps\n- Consider a hook", "✓Form"),
        ("- [x] Form\n\nAll done:\n- The form works", "✓Form"),
        ("## Findings\n- Slow\n## Backend\n- [ ] Cache\n## Testing\n- [ ] Load test", "Cache, Load test"),
        ("## Steps\n1. Form\n2. Hook\n## Before merging\n- [ ] Changelog", "Form, Hook, Changelog"),
        ("1. Form\n2. Hook\n\nVerification:\n- [ ] It pays", "Form, Hook"),
        ("Testing:\n- Empty input", "Empty input"),
        ("- [ ]\\* Guide\n- [x]* Demo\n- [] Form\n- [ ]**Hook**\n- [/] Mail", "Guide, ✓Demo, Form, **Hook**, ~Mail"),
        (
            "- [P] Form\n- [x](https://example.com) Hook\n- [1] Mail",
            "[P] Form, [x](https://example.com) Hook, [1] Mail",
        ),
        ("- ✅ Form\n- Hook", "✓✅ Form, Hook"),
        ("    - [ ] Form\n    - [x] Hook", "Form, ✓Hook"),
        (
            "## Step 1: Reject out-of-scope tokens\n## Step 2: Deferred loading",
            "Reject out-of-scope tokens, Deferred loading",
        ),
        ("In scope:\n- Form\nOut of scope:\n- Refunds\nThen:\n- Hook", "Form, Hook"),
        ("- Form\n- Out of scope:\n  - Refunds\n- **Non-goal:** speed", "Form"),
        ("- Form\n## Out of scope\n### Phase 2: Refunds\n- [ ] Button", "Form"),
        ("Files to modify:\n- a.py\n\nSteps:\n1. Form\n\nRisks:\n- Outage", "Form"),
    ],
)
def test_the_tasks_of_a_list(markdown, steps):
    assert shape(markdown) == steps
    assert shape("\ufeff" + markdown.replace("\n", "\r\n")) == steps


@pytest.mark.parametrize("tasks", ["1. Form\n", "- Form\n", "- [ ] Form\n", "## Step 1: Form\n"])
@pytest.mark.parametrize("item", ["- Refunds", "1. Refunds", "- [ ] Refunds"])
@pytest.mark.parametrize(
    "label",
    [
        "Out of scope:",
        "\nOut of scope",
        "\n**Out of Scope**\n",
        "\n**Non-goals:**",
        "\nOut-of-scope for this change:",
        "\nThe following are explicitly out of scope:",
        "\nWe will not do:",
        "## Non-Goals",
        "## 🚫 Out of scope (v1)",
        "## What We’re NOT Doing",
        "## 4. Not in scope",
        "### Future work",
    ],
)
def test_what_is_ruled_out_is_not_a_task(tasks, label, item):
    assert shape(f"{tasks}{label}\n{item}\n") == "Form"


def test_details_stay_with_their_task():
    first, second = outline.parse(KIRO).steps
    assert first.description == "- Create the package\n- _Requirements: 1.1_"
    assert [step.description for step in second.children] == [
        "- Never post the number",
        "1. Verify\n2. Store",
        "This task is optional.\n\n- **Validates: Requirements 2.1**",
    ]
    assert outline.parse("- [ ] Form\n- Needs keys\n- [ ] Hook").steps[0].description == "- Needs keys"
    assert "Refunds" in outline.parse("## Step 1: Form\nOut of scope:\n1. Refunds").steps[0].description


def test_a_label_gives_the_success_criteria():
    assert outline.parse("- Form\n\nAcceptance criteria:\n- It pays").success_criteria == "- It pays"


@pytest.mark.parametrize(
    "make",
    [lambda memory: memory.create_plan("Shop", KIRO), lambda memory: approve_plan(memory, KIRO, "a.md")],
)
def test_a_plan_offers_only_its_unfinished_tasks_and_keeps_its_text(memory, make):
    plan = make(memory)
    assert (plan.status, plan.body) == ("active", KIRO)
    assert titles(memory.ready()) == ["2.2 Webhook handler", "2.3 Property test"]


@pytest.mark.parametrize(
    "text",
    [
        "- [x] Form\n- [-] Hook\n- [ ]* Guide",
        "- [ ] Hook\n- Needs keys\n- [ ] Guide",
        "1. Hook\n2. Guide\n\nOut of scope:\n- Refunds",
    ],
)
def test_a_checkpoint_files_remaining_work_is_read_the_same_way(text):
    assert checkpoints.remaining_items(text) == (["Hook", "Guide"], False)
