from tests.support import save
from tests.tui.driving import running


async def test_actions_are_found_by_their_command_names(space):
    save(space, "Something")
    names = {
        "wrap-up": "Wrap up",
        "wrap_up": "Wrap up",
        "doctor": "Check the",
        "init": "Connect",
        "stats": "Show the s",
    }
    async with running(space) as ui:
        for name, description in names.items():
            await ui.type(f":{name}")
            assert ui.app.screen.options[0].cells[1].text.startswith(description)
            await ui.press("escape")
