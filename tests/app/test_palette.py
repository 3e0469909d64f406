import pytest

from tests.app.driving import running, stored


@pytest.mark.parametrize("keys", [("4", "ctrl+n"), ("4:new plan", "enter")])
async def test_a_plan_is_started_from_the_memory_pane(memory, keys):
    memory.save("Something")
    async with running(memory) as ui:
        await ui.type(*keys)
        await ui.type("Refund flow", "ctrl+s")
    assert stored(memory, "Refund flow").record == "plan"


async def test_actions_are_found_by_their_command_names(memory):
    memory.save("Something")
    names = {
        "wrap-up": "Wrap up",
        "wrap_up": "Wrap up",
        "doctor": "Check the",
        "init": "Connect",
        "stats": "Show the s",
    }
    async with running(memory) as ui:
        for name, description in names.items():
            await ui.type(f":{name}")
            assert ui.app.screen.options[0].cells[1].text.startswith(description)
            await ui.press("escape")
