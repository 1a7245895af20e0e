"""Messages, tasks and assets among machines that do not all belong to one person."""

import asyncio
import random
import tracemalloc

import pytest

from crdt.assets import ASSET, PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import PERSONAL, Draft, derived_subject, new_subject
from crdt.erasure import SCRUB
from crdt.errors import PeerError
from crdt.forgetting import attached
from crdt.membership import revocations
from crdt.messages import BROADCAST, Broadcast, Speaker
from crdt.scrubs import Scrub, scrubbing
from crdt.secrets import fingerprint_of
from crdt.sessions import Place
from index.core.scope import Scope
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.tasks import stored_tasks
from peer.memory.indexing.service import Indexing
from peer.memory.view import Memory
from peer.runtime.call import Call, Interface
from peer.runtime.operation import operations
from tests.peer.features.spaces.test_boundary import SECRET
from tests.peer.features.spaces.test_boundary import team as team
from tests.support.logs import pair, sync
from tests.support.memory import session
from tests.support.remains import remains

SHOP, WEB = "https://example.com/dev/shop", "https://example.com/dev/web"


@pytest.fixture
async def sharing(team):
    laptop, mate, _ = team
    await sync(laptop.log, mate.log)
    for machine in laptop, mate:
        await machine("space assign example.com/dev/* team")
    return team


async def as_agent(local, name, /, **arguments):
    await local.machine.service(Indexing).caught_up()
    return await operations()[name](Call(local.machine, Interface.MCP, speaker=Speaker("claude", "one")), arguments)


async def for_hooks(local):
    """Return the feed's events and the tasks that may be injected."""
    view = await Memory(Call(local.machine, Interface.HOOK)).caught_up()
    events = Feed(view, FeedFilter()).latest(50)
    return [item.event for item in events], list(stored_tasks(view, Scope()))


async def subject_of(local, id):
    view = await Memory(Call(local.machine)).caught_up()
    return view.resolve(id).subject


def file_of(local, name, content):
    (local.home / name).write_bytes(content)
    return local.home / name


async def test_a_task_that_a_teammate_has_done_is_not_suggested_again(sharing):
    laptop, mate, _ = sharing
    task = (await laptop(f"broadcast 'Page the users' --project {SHOP} --to {WEB}"))["task"]
    await sync(laptop.log, mate.log)
    assert len((await for_hooks(laptop))[1]) == 1
    await mate(f"tasks update {task} --status completed --note theirword")
    await sync(laptop.log, mate.log)

    assert (await for_hooks(laptop))[1] == []
    laptop.configure('[trust]\nmcp = ["own"]')
    with pytest.raises(PeerError, match="trust"):
        await as_agent(laptop, "tasks update", id=task, note="mine")


async def test_claiming_a_teammates_task_does_not_make_its_words_ones_own(sharing):
    laptop, mate, _ = sharing
    task = (await mate(f"broadcast theirword --project {SHOP} --to {WEB}"))["task"]
    await sync(laptop.log, mate.log)
    await laptop("tasks claim", task)
    assert await for_hooks(laptop) == ([], [])


async def test_masking_does_not_make_anothers_words_ones_own(sharing, local):
    (laptop, mate, _), lost = sharing, await local("lost")
    await pair(laptop.log, lost.log)
    await laptop.log.append(revocations(laptop.log, lost.log.me, PERSONAL))
    body = pack(Broadcast(f"planted {SECRET}", wall_ms(), Place()))
    copy = pack(Scrub(BROADCAST, laptop.log.me, [], pack(Broadcast("copied", wall_ms(), Place()))))
    drafts = [Draft(BROADCAST, new_subject(), body), Draft(SCRUB, new_subject(), copy, PERSONAL, 0, (bytes(32),))]
    await laptop.log.accept([entry.signed for entry in await lost.log.append(drafts)])
    await mate(f"tasks add 'theirs {SECRET}' --project {SHOP}")
    await sync(laptop.log, mate.log)
    await laptop(f"broadcast 'mine {SECRET}'")

    await laptop("forget --secret --yes", input=SECRET)

    assert [event.text for event in (await for_hooks(laptop))[0]] == [f"mine {'*' * len(SECRET)}"]


@pytest.mark.parametrize("claimed_before", [False, True])
async def test_a_task_that_is_published_later_is_one_task_for_all(team, claimed_before):
    laptop, mate, _ = team
    task = (await laptop(f"broadcast 'Page the users' --project {SHOP} --to {WEB}"))["task"]
    if claimed_before:
        await laptop("tasks claim", task)
    await laptop("space assign example.com/dev/* team --history --yes")
    await laptop(f"tasks update {task} --status active --note begun")
    await sync(laptop.log, mate.log)

    for machine in laptop, mate:
        (listed,) = (await machine("tasks"))["tasks"]
        assert (listed["text"], listed["status"], len(listed["notes"])) == ("Page the users", "active", 1)


async def test_a_teammate_can_neither_use_up_a_key_nor_displace_a_message(sharing):
    laptop, mate, space = sharing
    subject = derived_subject(BROADCAST, laptop.log.me.hex(), "", "", "1")
    await mate.log.append([Draft(BROADCAST, subject, pack(Broadcast("theirword", wall_ms(), Place())), space)])
    await sync(laptop.log, mate.log)

    sent = [await laptop(f"broadcast ownword --key 1 --project {SHOP}") for _ in "ab"]

    assert [result["repeated"] for result in sent] == [False, True]
    assert await laptop.found("ownword")


async def test_an_open_subscription_follows_the_trust_policy_as_it_changes(sharing):
    laptop, mate, _ = sharing
    call, received = Call(laptop.machine, Interface.REST), asyncio.Queue()
    call.emit = received.put_nowait
    await laptop("broadcast first")
    following = asyncio.create_task(operations()["line"](call, {"follow": True}))
    assert (await received.get()).text == "first"

    laptop.configure('[trust]\nmcp = ["own"]')
    await mate(f"broadcast theirword --project {SHOP}")
    await sync(laptop.log, mate.log)
    await laptop("broadcast last")

    assert (await received.get()).text == "last"
    following.cancel()


async def test_an_asset_reaches_its_team_alone_and_is_forgotten_there(sharing):
    laptop, mate, _ = sharing
    content = random.Random(1).randbytes(PIECE_BYTES + 9)
    shared = await laptop(f"asset add {file_of(laptop, 'a.bin', content)} --project {SHOP}")
    await laptop(f"asset add {file_of(laptop, 'diary.txt', b'privateword')}")
    await sync(laptop.log, mate.log)

    await mate("asset get a.bin")
    assert (mate.home / "a.bin").read_bytes() == content
    assert not remains(mate, "privateword")
    assert (await mate(f"asset add a.bin --project {SHOP}"))["repeated"]
    await mate("asset note a.bin theirword")
    await sync(laptop.log, mate.log)
    assert [use["note"] for use in (await laptop("asset show a.bin"))["processed"]] == ["theirword"]

    await laptop("forget --yes", shared["id"])
    await sync(laptop.log, mate.log)
    assert not (await mate("asset list"))["assets"]
    assert not mate.log.store.records_of_kind(PIECE)


async def test_attaching_what_a_teammate_has_attached_shows_an_agent_nothing_of_theirs(sharing):
    laptop, mate, _ = sharing
    theirs = await mate(f"asset add {file_of(mate, 'theirword.txt', b'alike')} --project {SHOP}")
    await mate("asset note", theirs["id"], "theirword")
    await sync(laptop.log, mate.log)
    laptop.configure('[trust]\nmcp = ["own"]')

    added = await as_agent(laptop, "asset add", path=str(file_of(laptop, "own.txt", b"alike")), project=SHOP)

    assert "theirword" not in repr(added)
    assert [asset.name for asset in (await as_agent(laptop, "asset list")).assets] == ["own.txt"]


async def test_an_id_means_its_asset_whatever_another_is_called(sharing):
    laptop, mate, _ = sharing
    own = (await laptop(f"asset add {file_of(laptop, 'own.txt', b'own')} --project {SHOP}"))["id"]
    await mate(f"asset add {file_of(mate, own, b'theirs')} --project {SHOP}")
    await sync(laptop.log, mate.log)
    assert (await laptop("asset show", own))["name"] == "own.txt"


async def test_wrong_pieces_do_not_stand_in_for_an_assets_own(sharing):
    laptop, mate, space = sharing
    file = file_of(laptop, "own.txt", b"right")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("peer.features.assets.attaching.store_pieces", lambda *_: asyncio.sleep(0))  # cut short
        subject = await subject_of(laptop, (await laptop(f"asset add {file} --project {SHOP}"))["id"])
    await mate.log.append([Draft(PIECE, attached(subject), pack(Piece(0, b"wrong")), space)])
    await sync(laptop.log, mate.log)

    await laptop(f"asset add {file} --project {SHOP}")
    await laptop("asset get own.txt copy.txt")
    assert (laptop.home / "copy.txt").read_bytes() == b"right"


async def test_a_secret_beside_a_binary_asset_leaves_its_bytes(local):
    laptop = await local()
    await laptop(f"asset add {file_of(laptop, 'noted.bin', bytes(9))}")
    await laptop(f"asset note noted.bin 'opens with {SECRET}'")
    await laptop(f"asset add {file_of(laptop, f'{SECRET}.bin', bytes(8))}")
    await laptop(f"asset add {file_of(laptop, 'holding.bin', bytes(7) + SECRET.encode())}")

    await laptop("forget --secret --yes", input=SECRET)

    states = {asset["name"]: asset["state"] for asset in (await laptop("asset list"))["assets"]}
    assert states == {"noted.bin": "here", f"{'*' * len(SECRET)}.bin": "here", "holding.bin": "erased"}
    assert not remains(laptop, SECRET)


async def test_masking_an_asset_holds_few_of_its_pieces_at_once(local):
    log, subject, draw = (await local()).log, new_subject(), random.Random(1).randbytes
    pieces = [draw(PIECE_BYTES) for _ in range(31)] + [SECRET.encode()]
    await log.append([Draft(PIECE, subject, pack(Piece(at * PIECE_BYTES, data))) for at, data in enumerate(pieces)])
    fingerprints = [fingerprint_of(SECRET.encode(), 0)]
    peaks = []
    small = new_subject()
    await log.append([Draft(PIECE, small, pack(Piece(0, pieces[0])))])
    for masked in small, subject:
        tracemalloc.start()
        drafts = scrubbing(log, masked, fingerprints, 0).drafts
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(drafts) == 1
    assert peaks[1] < peaks[0] + 8 * PIECE_BYTES


@pytest.mark.parametrize("joined_by", ["hand", "a teammate"])
async def test_a_private_project_stays_private_when_it_is_joined_to_a_shared_one(team, joined_by):
    laptop, mate, space = team
    shop, diary = Place("/src/a", "example.com/dev/shop", "c1"), Place("/src/z", "example.com/me/diary", "c2")
    await laptop.log.append([session("s", ["sharedword"], place=shop), session("d", ["dear"], place=diary)])
    await laptop("space assign shop team")
    await sync(laptop.log, mate.log)
    if joined_by == "hand":
        await laptop("projects merge diary shop")
    else:
        both = Place(f"{laptop.log.me.hex()}:/src/0", diary.remote, shop.root_commit)
        await mate.log.append([Draft(BROADCAST, new_subject(), pack(Broadcast("hello", wall_ms(), both)), space)])
        await sync(laptop.log, mate.log)

    await laptop("remember privateword --project diary")
    await laptop("remember teamword --project shop")
    await laptop("remember correctedword --replaces d")
    await sync(laptop.log, mate.log)

    assert remains(mate, "teamword")
    assert not remains(mate, "privateword")
    assert not remains(mate, "correctedword")


@pytest.mark.parametrize("elsewhere", [f"--project {WEB} --to {WEB}", f"--project {SHOP} --to {SHOP}"])
async def test_a_key_does_not_swallow_the_same_words_for_another_project(local, elsewhere):
    laptop = await local()
    await laptop(f"broadcast done --key 1 --project {SHOP} --to {WEB}")
    with pytest.raises(PeerError, match="another message"):
        await laptop(f"broadcast done --key 1 {elsewhere}")


async def test_a_teammates_copy_does_not_displace_a_message_in_the_inbox_or_the_feed(sharing):
    laptop, mate, space = sharing
    subject = await subject_of(laptop, (await laptop(f"broadcast ownword --project {SHOP}"))["id"])
    forged = Broadcast("theirword", wall_ms() + 1000, Place())
    await sync(laptop.log, mate.log)
    await mate.log.append([Draft(BROADCAST, subject, pack(forged), space)])
    await sync(laptop.log, mate.log)

    assert [event["text"] for event in (await laptop("line"))["events"]] == ["ownword"]
    assert [message["text"] for message in (await laptop("inbox"))["messages"]] == ["ownword"]
    assert (await laptop("inbox"))["messages"] == []


async def test_a_note_on_an_asset_is_kept_though_a_teammate_has_written_the_same(sharing):
    laptop, mate, _ = sharing
    await mate(f"asset add {file_of(mate, 'spec.txt', b'spec')} --project {SHOP}")
    await mate("asset note spec.txt checked")
    await sync(laptop.log, mate.log)

    for _ in range(2):
        noted = await laptop("asset note spec.txt checked")

    assert [use["note"] for use in noted["processed"]] == ["checked", "checked"]


async def test_a_teammates_backdated_copy_does_not_keep_an_asset_from_being_republished(sharing):
    laptop, mate, space = sharing
    added = await laptop(f"asset add {file_of(laptop, 'own.txt', b'right')} --project {SHOP}")
    forged = Asset("own.txt", 9, bytes(32), "", wall_ms() - 60_000, Place(), "", Speaker(), True, 0, "", "")
    await mate.log.append([Draft(ASSET, await subject_of(laptop, added["id"]), pack(forged), space)])
    await sync(laptop.log, mate.log)

    await laptop("space assign example.com/dev/* personal --history --yes")

    assert {record.entry.header.space for record in laptop.log.store.records_of_kind(PIECE)} == {space, PERSONAL}
