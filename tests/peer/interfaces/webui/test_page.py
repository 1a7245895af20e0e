"""The page in Chromium, against two real peers."""

import random
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from playwright.sync_api import expect

from tests.peer.interfaces.webui.browser import NARROW, answer, choose, host_page, new_page, open_page
from tests.support.machines import eventually
from tests.support.rest import Rest
from tests.support.transcripts import write_session

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
HOSTILE = "<img src=x onerror=alert(1)>"


def record(machine, project, session, steps, minutes_ago=60, agent="claude", start=None):
    (folder := machine.home / project).mkdir(exist_ok=True)
    start = start or datetime.now(UTC) - timedelta(minutes=minutes_ago)
    write_session(machine.home, agent, steps, session=session, cwd=str(folder), start=start, rng=random.Random(session))
    return folder


def visit(page, address):
    page.evaluate("address => location.hash = `/${address}`", address)


def test_searching_reading_and_following_a_running_session(browser, pair):
    laptop, desktop = pair
    long = [("user", "Count the 🦓 zebras"), *[("assistant", f"Stripe {number}") for number in range(600)]]
    record(desktop, "zoo", "counting", [*long, ("assistant", "The 🦓 quagga is extinct.")], 300, "codex")
    began = datetime.now(UTC) - timedelta(minutes=1)
    steps = [("user", "Feed the quagga"), ("think", f"The keeper's key is {TOKEN}"), ("run", "feed", "No hay", 3)]
    zoo = record(laptop, "zoo", "feeding", steps, start=began)
    page = open_page(browser, laptop)
    expect(page).not_to_have_url(re.compile("token"))

    page.get_by_role("searchbox").press_sequentially("quagga")
    expect(page.locator(".result")).to_contain_text(["quagga", "quagga"])
    expect(page.locator(".result mark")).to_have_text(["quagga"])
    page.get_by_label("Agent").select_option("codex")
    expect(page.locator(".result")).to_have_count(1)
    page.get_by_role("searchbox").press("ArrowDown")
    expect(page.locator(".sought")).to_contain_text("is extinct")
    expect(page.locator(".sought")).to_be_in_viewport()
    expect(page.locator(".passage")).to_contain_text("is extinct")
    assert page.evaluate("CSS.highlights.get('found').size") == 2  # in the passage, and in the reader
    assert page.locator(".step").count() < 100
    page.keyboard.press("Enter")
    page.keyboard.press("c")
    expect(page.get_by_role("dialog")).to_contain_text("peer resume")
    page.keyboard.press("Escape")
    page.keyboard.press("p")
    answer(page, "Promote", text="Quaggas died out", state="rejected")
    assert [note["text"] for note in laptop.json("notes", "--state", "rejected")["notes"]] == ["Quaggas died out"]

    visit(page, "search?id=feeding")
    reader = page.get_by_label("Reader")
    expect(reader.locator("[data-kind=thinking]")).to_contain_text("The keeper's key is")
    expect(reader).not_to_contain_text(TOKEN)
    expect(reader).to_contain_text("exit 3")
    record(laptop, "zoo", "feeding", steps := [*steps, ("think", "Oats might do")], start=began)
    expect(reader.locator(".step").last).to_contain_text("Oats might do")
    record(
        laptop,
        "zoo",
        "feeding",
        [*steps, ("edit", f"{zoo}/diet", "hay", "oats"), ("assistant", "**Fed**")],
        start=began,
    )
    expect(reader.locator(".markdown strong")).to_have_text("Fed")
    expect(reader.locator(".removed, .added")).to_have_text(["hay", "oats"])
    kinds = reader.locator(".step").evaluate_all("steps => steps.map(step => step.dataset.kind)")
    assert kinds == ["prompt", "thinking", "command", "output", "thinking", "edit", "reply"]
    assert not laptop.hits("keeper")
    laptop.run("checkpoint", "new", "meals", cwd=zoo)
    page.get_by_label("Summary").fill("It eats oats")
    page.get_by_role("button", name="Save now").click()
    expect(page.get_by_role("button", name="Save again")).to_be_visible()
    assert "It eats oats" in laptop.run("load", cwd=zoo).stdout

    page.get_by_role("link", name="Stats").click()
    expect(page.get_by_label("By machine")).to_contain_text("desktop")
    page.go_back()
    choose(page, "More actions", "Forget")
    answer(page, "Forget")
    eventually(lambda: desktop.run("show", "feeding", check=False).returncode)
    visit(page, "search?id=feeding")
    expect(page.get_by_text("Nothing has the id feeding")).to_be_visible()


def test_a_passage_is_shown_under_its_request_and_opens_the_session_at_its_own_place(browser, pair):
    laptop, _ = pair
    filler = "\n\n".join(f"Shelf {number} of the depot was swept and counted as usual." for number in range(150))
    finding = "- The **forklift** stalls because its battery is cold.\n- Charge it indoors.\n\nNothing else was wrong."
    steps = [("user", "Take stock of the depot"), ("assistant", "It is full.")]
    steps += [("user", f"Find out what holds up the morning shift {HOSTILE}")]
    steps += [("assistant", f"{filler}\n\n## Finding\n\n{finding}\n\n{filler}")]
    record(laptop, "depot", "stocktaking", steps)
    laptop.run("index")
    page = open_page(browser, laptop)

    page.get_by_role("searchbox").fill("forklift battery")
    passage = page.locator(".passage").first
    expect(passage.locator(".request")).to_contain_text(f"Find out what holds up the morning shift {HOSTILE}")
    expect(passage.locator("strong")).to_have_text("forklift")
    expect(passage.locator("li")).to_have_text(
        ["The forklift stalls because its battery is cold.", "Charge it indoors."]
    )
    expect(page.locator(".doubt")).to_have_count(0)

    passage.click()
    expect(page.locator(".sought strong")).to_be_in_viewport()


def test_a_passage_that_begins_within_a_code_block_is_shown_as_code_up_to_its_end(browser, pair):
    laptop, _ = pair
    code = "\n".join(f"kiln.__step_{number}__()" for number in range(100))
    reply = f"```python\n{code}\n```\nThe **glaze** then cools overnight."
    record(laptop, "pottery", "firing", [("user", "Program the kiln"), ("assistant", reply)])
    laptop.run("index")
    page = open_page(browser, laptop)

    page.get_by_role("searchbox").fill("glaze")
    expect(page.locator(".passage pre").first).to_contain_text("kiln.__step_99__()")
    expect(page.locator(".passage strong")).to_have_text("glaze")


def test_a_search_that_finds_no_answer_says_so_and_shows_two_hits_until_asked(browser, pair):
    laptop, _ = pair
    for number, tree in enumerate(["apple", "pear", "plum", "cherry"]):
        steps = [("user", f"Prune the {tree} trees"), ("assistant", f"Row {number} of the orchard is done.")]
        record(laptop, "fruit", f"pruning-{tree}", steps)
    laptop.run("index")
    page = open_page(browser, laptop)
    question = "why did we choose kubernetes for billing invoices in the orchard?"

    visit(page, f"search?project=fruit&q={quote(question)}")
    expect(page.locator(".results > :first-child")).to_contain_text("Nothing in the memory seems to answer this.")
    expect(page.locator(".result")).to_have_count(2)
    expect(page.locator(".passage")).to_have_count(0)
    page.get_by_role("button", name="Show the other matches").click()
    expect(page.locator(".result")).to_have_count(4)

    page.get_by_role("searchbox").fill(question.replace("kubernetes", "terraform"))
    expect(page.locator(".result")).to_have_count(2)
    page.get_by_role("searchbox").fill("orchard")
    expect(page.locator(".results > :first-child")).to_have_text("4 results")
    expect(page.locator(".result")).to_have_count(4)


def test_the_line_joins_two_machines_and_outlives_a_restart(browser, pair):
    laptop, desktop = pair
    here, there = open_page(browser, laptop), open_page(browser, desktop, viewport=NARROW)
    for page in here, there:
        page.get_by_role("link", name="Line").click()
    choose(here, "Create", "Create a workspace")
    answer(here, "Create", value="Store")
    choose(here, "Workspace Store", "New project")
    answer(here, "Create", name="till")
    choose(here, "Project till", "Rename")
    answer(here, "Rename", value="checkout")
    choose(here, "Project checkout", "Change its folder")
    (folder := laptop.home / "checkout").mkdir()
    answer(here, "Change", value=str(folder))

    there.get_by_label("To", exact=True).select_option(label="As a task for checkout")
    there.get_by_label("Broadcast", exact=True).fill("Prices are now in cents")
    there.keyboard.press("Control+Enter")
    expect(here.get_by_role("log")).to_contain_text("Prices are now in cents")
    choose(here, "Task Prices are now in cents", "Claim")
    there.get_by_role("tab", name="Tasks").click()
    expect(there.locator(".card", has_text="Prices")).to_contain_text("active")

    note = laptop.json("remember", "Tills open at nine", cwd=folder)["id"]
    for page in here, there:
        page.get_by_role("tab", name="Notes").click()
        choose(page, "Note Tills open at nine", "Edit")
    answer(here, "Save", text="All tills open at nine")
    eventually(lambda: "All tills" in desktop.run("show", note).stdout)
    answer(there, "Save", text="Tills open at nine sharp")
    expect(here.locator(".drawer")).to_contain_text("All tills open at nine sharp")

    here.get_by_role("tab", name="Assets").click()
    files = (
        "() => { const data = new DataTransfer(); data.items.add(new File(['Tare first'], 'scale.txt')); return data }"
    )
    here.locator(".dropzone").dispatch_event("drop", {"dataTransfer": here.evaluate_handle(files)})
    there.get_by_role("tab", name="Assets").click()
    expect(there.locator(".card", has_text="scale.txt")).to_contain_text("10 B")
    asset = laptop.json("asset", "list", cwd=folder)["assets"][0]["id"]
    desktop.run("asset", "note", asset, "Weighed it", env={"CODEX_THREAD_ID": "weighing"})
    expect(here.locator(".remark")).to_contain_text(re.compile("Processed by.*codex.*desktop.*Weighed it"))
    with there.expect_download() as download:
        choose(there, "Asset scale.txt", "Download")
    assert download.value.path().read_text() == "Tare first"

    here.get_by_label("Broadcast", exact=True).fill("A draft")
    before = here.evaluate("sessionStorage.token")
    laptop.stop()
    expect(here.locator(".banner")).to_be_visible()
    desktop.run("broadcast", "Sent while you were away")
    laptop.run("start")
    expect(here.locator(".banner")).to_have_count(0)
    expect(here.get_by_label("Broadcast", exact=True)).to_have_value("A draft")
    assert here.evaluate("sessionStorage.token") != before
    choose(here, "Project checkout", "Delete")
    answer(here, "Delete")
    expect(here.get_by_role("log")).to_contain_text("Sent while you were away")
    expect(here.get_by_role("link", name="checkout", exact=True)).to_have_count(0)


def test_the_map_shows_what_a_load_packs_and_curates_it(browser, pair):
    laptop, _ = pair
    for age, name in enumerate(["Roof", "Walls", "Cellar"]):
        folder = record(laptop, "house", name, [("user", name), ("assistant", "Bricks. " * 40)] * 2, 100 + 10 * age)
    laptop.run("index")
    page = open_page(browser, laptop, "--project", folder)
    expect(page.get_by_text("No checkpoints yet")).to_be_visible()

    def card(name):
        return page.get_by_label(f"Checkpoint {name}", exact=True)

    def packs(*titles, flags=()):
        expect(page.locator(".inspector [data-fate=packed] span")).to_have_text(list(titles))
        expect(page.locator(".checkpoint [data-fate=packed]")).to_have_count(len(titles))
        load = laptop.json("load", *flags, cwd=folder)
        assert [session["title"] for session in load["sessions"]] == list(titles)
        expect(page.locator(".figure")).to_have_text(f"{load['tokens']:,}")

    laptop.run("checkpoint", "new", "plan", cwd=folder)
    for name in "Cellar", "Walls":
        laptop.run("save", name, cwd=folder)
    packs("Cellar", "Walls")
    page.keyboard.press("n")
    answer(page, "Create", name="build")
    choose(page, "Change build", "Save a session here")
    answer(page, "Save", session="Roof")
    packs("Roof")
    card("plan").locator("[data-handleid=right]").drag_to(card("build").locator("[data-handleid=left]"))
    packs("Cellar", "Walls", "Roof")
    page.get_by_label("Try a budget").fill("500")
    packs("Walls", "Roof", flags=["--budget", "500"])
    expect(card("plan").locator("[data-fate=omitted]")).to_contain_text("Cellar")
    page.get_by_label("Try a budget").fill("")
    page.get_by_role("button", name="Unlink plan and build").click()
    card("plan").get_by_text("Walls").drag_to(card("build"))
    packs("Walls", "Roof")

    card("build").get_by_text("Roof").click()
    page.get_by_label("Drop exchange 2").click()
    expect(page.locator(".dropped")).to_have_count(1)
    page.get_by_label("Rewrite exchange 1").click()
    answer(page, "Save", reply="Slates.")
    assert "Bricks" not in (text := laptop.json("load", cwd=folder)["sessions"][-1]["text"])
    assert "Slates." in text
    page.get_by_role("button", name="Skip", exact=True).click()
    page.keyboard.press("Escape")
    packs("Walls")
    page.keyboard.press("u")
    packs("Walls", "Roof")
    choose(page, "Change plan", "Another take")
    expect(card("plan-2")).to_contain_text("current")
    choose(page, "Change plan", "New sub-checkpoint")
    answer(page, "Create", name="drains")
    expect(card("plan.drains")).to_contain_text("current")
    packs("Cellar")

    task = laptop.json("tasks", "add", "Tile the roof", cwd=folder)["id"]
    laptop.run("tasks", "claim", task, env={"CLAUDE_CODE_SESSION_ID": "Roof"})
    laptop.run("tasks", "result", task, "Half done")
    page.keyboard.press("z")
    expect(page.get_by_label(re.compile(f"Edge from session .* to task {task}"))).to_have_count(1)
    expect(page.locator("[data-kind=result]")).to_contain_text("Half done")


def test_hostile_text_stays_text_from_a_machine_paired_and_revoked_here(browser, pair, machines):
    page, stranger = open_page(browser, pair[0]), machines(HOSTILE, home=machines.folder / "stranger")
    page.get_by_role("link", name="Machines").click()
    page.get_by_role("button", name="Pair a machine").click()
    joining = stranger.spawn(*page.locator(".copyable code").inner_text().split()[1:], "--yes")
    page.get_by_role("button", name="Go on").click()
    assert joining.wait(60) == 0
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".machine.linked", has_text=HOSTILE)).to_be_visible()
    for box in page.locator(".machine").all():
        expect(box).to_be_in_viewport(ratio=0.99)

    tricks = "<script>alert(2)</script> [a](javascript:alert(3)) ![b](http://127.0.0.1:1/b.png) <a href=//x>c</a>"
    text = f'{HOSTILE} sabotage {tricks}\n\n```"><img/src=x>\n{HOSTILE}\n```\n\n```js\n{HOSTILE}\n```'
    steps = [("user", text), ("run", text, text, 1), ("edit", HOSTILE, text, HOSTILE), ("assistant", text)]
    folder = record(stranger, HOSTILE, "hostile", steps, 1)
    (upload := folder / f"{HOSTILE}.html").write_text(text)
    commands = ("checkpoint", "new", HOSTILE), ("save", "hostile"), ("asset", "add", upload)
    for command in *commands, ("remember", text), ("tasks", "add", text), ("broadcast", text, "--title", HOSTILE):
        stranger.run(*command, cwd=folder)
    project = next(one["id"] for one in stranger.json("projects")["projects"] if one["name"] == HOSTILE)
    places = {
        "search?q=sabotage&id=hostile": [".result", ".passage", ".reader h1", "[data-kind=reply]", ".call", ".diff"],
        "line": ["[data-kind=broadcast]", ".place", ".live-agent", ".drawer .card"],
        "line?panel=notes": [".drawer .markdown"],
        "line?panel=assets": [".assets .card"],
        f"map?project={project}&session=hostile": [".checkpoint", ".exchange"],
        "map?zoom=out": [".branch"],
        "stats": [".ranking"],
        "machines": [".inspector .card"],
    }
    for address, selectors in places.items():
        visit(page, address)
        for selector in selectors:
            expect(page.locator(selector, has_text=HOSTILE).first).to_be_attached()
        assert page.locator("main :is(img, script, iframe, [onerror], [href^=javascript], [href^='//'])").count() == 0

    choose(page, f"Machine {HOSTILE}", "Revoke")
    answer(page, "Revoke")
    expect(page.get_by_role("article", name=HOSTILE)).to_contain_text("revoked")
    expect(page.locator(".machine", has_text=HOSTILE)).to_have_count(0)


def test_only_the_named_origin_may_frame_the_map_and_only_the_map(browser, pair):
    laptop, _ = pair
    (folder := laptop.home / "framed").mkdir()
    laptop.run("checkpoint", "new", "inside", cwd=folder)
    with host_page() as harness, host_page() as other:
        url = laptop.json("ui", "--no-open", "--project", folder, "--embed", harness)["url"]
        page = new_page(browser)
        page.goto(f"{harness}/?{quote(url)}")
        frame = page.frame_locator("iframe")
        expect(frame.get_by_label("Checkpoint inside")).to_be_visible()
        expect(frame.get_by_role("navigation")).to_have_count(0)
        laptop.stop()
        laptop.run("checkpoint", "new", "later", cwd=folder)
        expect(frame.get_by_label("Checkpoint later")).to_be_visible()
        laptop.run("checkpoint", "new", "live", cwd=folder)
        expect(frame.get_by_label("Checkpoint live")).to_be_visible()

        for host, framed in (other, url), (harness, url.replace("/embed", "/")):
            with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
                page.goto(f"{host}/?{quote(framed)}")
        page.faults[:] = [
            fault for fault in page.faults if "frame-ancestors" not in fault and "chrome-error" not in fault
        ]
    refused = laptop.run("ui", "--embed", "https://example.com", check=False)
    assert refused.returncode
    assert "Only a page on this machine" in refused.stderr


def test_a_browser_is_opened_with_a_ticket_that_works_once(browser, pair):
    laptop, _ = pair
    (opener := laptop.home / "opener").write_text('#!/bin/sh\necho "$1" > "$HOME/opened"\necho chatter\n')
    opener.chmod(0o755)
    url = laptop.json("ui", env={"BROWSER": str(opener)})["url"]
    opened, (origin, _, token) = (laptop.home / "opened").read_text().strip(), url.partition("/#/search?token=")
    assert token not in opened
    (redirect,) = laptop.data.glob("peer-login-*")
    assert opened == redirect.as_uri()
    with_ticket = re.search('href="(.+?)"', redirect.read_text())[1]

    first, second = new_page(browser), new_page(browser)
    first.goto(opened)
    expect(first.locator(".rail footer")).to_contain_text("laptop")
    first.faults.remove(opened)
    assert not redirect.exists()
    second.goto(with_ticket)
    expect(second.get_by_text("This page needs a new pass")).to_be_visible()
    second.goto(url)
    expect(second.locator(".rail footer")).to_contain_text("laptop")

    nobody, agent = Rest(origin, "wrong"), Rest.of(laptop)
    assert nobody.request("POST", "/door", {"proof": "0" * 64}).status == 401
    assert nobody.request("GET", "/static/..%2Fservice.py").status == 404
    assert {agent.request("POST", f"ui/{name}", {}).status for name in ("address", "lease", "read")} == {403}
    laptop.run("api", "off")
