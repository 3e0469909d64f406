"""Users' text stays text, and nothing depends on colour."""

import pytest
from textual.color import Color

from contextui.text import visible
from contextui.tui import themes
from contextui.tui.text import REST, Cell, render_row, wrap_row
from tests.app.driving import NARROW, running, stored

AWKWARD = ["[/x]", "[@click=app.quit]", "Vec<T>", "\x1b[31m\x9b\u202e", "🚀:smile:", "种子库存", "__init__ &#x202e;\\"]
SCREENS = [
    ["1"], ["1", "j"], ["2"], ["3"], ["4"], ["5"], ["4", "enter"], ["4", "e"], ["4", "t"], ["4", "H"], ["1", "N"],
    ["a"], ["f"], ["S"], ["r"], ["3", "="], ["W"], ["4", "p"],
]  # fmt: skip


@pytest.mark.parametrize("text", AWKWARD, ids=range(len(AWKWARD)))
async def test_awkward_text_shows_as_written_in_every_widget(memory, text):
    memory.start_session(text)
    note = memory.save(f"{text} old", key=text, tags=[text])
    memory.open_thread(text)
    memory.create_issue(text, description=text, plan=memory.create_plan(text).id)
    memory.create_checkpoint(text)
    memory.edit(note.id, body=text)
    async with running(memory, (200, 40)) as ui:
        for keys in SCREENS:
            await ui.press(*keys)
            assert not {"\x1b", "\x9b", "\u202e"} & set(ui.screen_text), keys
            if ui.app.screen is ui.main:
                assert visible(text) in ui.main.preview.text, keys
                assert keys == ["4", "p"] or ui.message == ""
                if ui.main.pane.display:
                    rows = ui.main.pane.render_lines(ui.main.pane.outer_size.region)
                    assert visible(text) in "".join(row.text for row in rows), keys
            else:
                (box,) = ui.app.screen.query(".dialog") or [ui.app.screen]
                top, bottom = box.region.line_span
                lines = [line.crop(*box.region.column_span).text for line in ui.app.screen._compositor.render_strips()]
                assert visible(text) in "\n".join(lines[top:bottom]), keys
            if keys != ["4", "p"]:
                await ui.press("escape")
        assert visible(text) in ui.screen_text.splitlines()[-2]
        await ui.type("e!", "ctrl+s")
    assert stored(memory, note.id).body == f"{text}!"


async def test_rows_are_cut_by_cell_width(memory):
    async with running(memory) as ui:
        row = [Cell("minor", needs=20), Cell("种子库存需要核对", width=REST), Cell(" 2h")]
        assert render_row(row, 12, ui.app.role_styles).text == "种子库存… 2h"


async def test_without_colour_the_cursor_marks_and_states_still_show(demo, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with running(demo) as ui:
        for keys in (["1", "space"], ["a"], ["escape", "S"], ["escape", "r"], ["escape", "?"]):
            await ui.press(*keys)
            segments = [segment for line in ui.app.screen._compositor.render_strips() for segment in line]
            styles = [segment.style for segment in segments if segment.style]
            assert all(colour.is_default for s in styles for colour in (s.color, s.bgcolor) if colour)
            assert any(segment.text == "▌" and segment.style.reverse for segment in segments)
        await ui.press("escape")
        for sign in ("●▾ Payments", "✓ Card form", "→ Retry", "⊘ Refunds", "○ Invoice PDF", "┏━ 1 Plans"):
            assert sign in ui.screen_text


async def test_an_empty_no_color_means_nothing(memory, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "")
    async with running(memory) as ui:
        assert not ui.app.no_color


def luminance(colour):
    linear = [part / 12.92 if part <= 0.03928 else ((part + 0.055) / 1.055) ** 2.4 for part in colour.normalized]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", themes.OWN_THEMES, ids=lambda theme: theme.name)
async def test_every_role_is_readable_on_the_background_and_the_cursor(memory, theme):
    async with running(memory, theme=theme.name) as ui:
        look = ui.app.role_styles
    for paper, least in ((Color.parse(theme.background), 4.5), (Color.from_rich_color(look["cursor"].bgcolor), 4)):
        for role in ("muted", "primary", "secondary", "accent", "success", "warning", "error"):
            dark, light = sorted(map(luminance, (paper, Color.from_rich_color(look[role].color))))
            assert (light + 0.05) / (dark + 0.05) >= least, role


async def test_the_ascii_setting_draws_nothing_else(demo):
    demo.settings.set("ascii", "true")
    async with running(demo, NARROW) as ui:
        for pane in "12345":
            await ui.press(pane)
            assert ui.screen_text.isascii()


def test_a_title_wraps_in_its_own_column_by_terminal_cells():
    def texts(title, max_lines):
        rows = wrap_row([Cell("id "), Cell(title, "plain", REST), Cell(" 3d")], 16, max_lines)
        return ["".join(cell.text for cell in row) for row in rows]

    assert texts("Retry the webhook later", 9) == ["id Retry the 3d", "   webhook", "   later"]
    assert texts("Retry the webhook later", 2) == ["id Retry the 3d", "   webhook later"]
    assert texts("日本語のとても長い題", 9) == ["id 日本語のと 3d", "   ても長い題"]


async def test_titles_wrap_into_spare_lines_and_a_click_finds_their_row(memory):
    memory.save("Short")
    memory.save("Start " + "of a very long first line " * 4 + "and its end")
    async with running(memory, NARROW) as ui:
        assert "its end" in ui.screen_text
        await ui.press("j")
        await ui.pilot.click("#memory", offset=(30, 2))
        assert ui.main.memory.current().title.startswith("Start")
