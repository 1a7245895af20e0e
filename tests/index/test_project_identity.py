"""Which places are one project, and under which id, from made-up evidence."""

import itertools
import os
import random
from dataclasses import dataclass

import pytest

from crdt.entry import next_clock
from crdt.sessions import Place
from index.core.evidence import Clues, Evidence
from index.core.project_overrides import Member, ProjectOverride
from index.core.projects import Projects
from index.core.sources import number_of

LAPTOP, DESKTOP, MATE = b"l" * 32, b"d" * 32, b"m" * 32
STARTER, SHOP, CLINIC = "forge.example/kit/starter", "forge.example/shop/site", "forge.example/clinic/site"
SEEDS = int(os.environ.get("PEER_IDENTITY_SEEDS", "150"))


@dataclass
class Checkout:
    machine: bytes
    folder: str
    remote: str
    commit: str
    created: int
    client: str = ""


class History:
    """Evidence in the order in which it was recorded."""

    def __init__(self):
        self.evidence = {}
        self.ticks = itertools.count(1)

    def clone(self, folder, remote="", commit="c1", machine=LAPTOP):
        return Checkout(machine, folder, remote, commit, next(self.ticks))

    def record(self, place, machine=LAPTOP):
        clock = next_clock(0, next(self.ticks))
        evidence = Evidence.of(place, machine)._replace(clock=clock, is_own=machine != MATE)
        return self.evidence.setdefault(evidence.id, evidence)

    def work(self, checkout, remote=None, *, released=False, alias=""):
        if remote is not None:
            checkout.remote = remote
        marks = {} if released else {"inode": 7, "created": checkout.created, "version": 1, "remote_alias": alias}
        return self.record(Place(checkout.folder, checkout.remote, checkout.commit, **marks), checkout.machine)

    def gone(self, folder, main_root=""):
        return self.record(Place(folder, main_root=main_root, missing=True, version=1))

    def projects(self, overrides=(), me=LAPTOP, **clues):
        return Projects(self.evidence.values(), me, lambda device: device, overrides, clues=Clues(**clues))

    def ids(self, *evidence, **options):
        projects = self.projects(**options)
        return [projects.at(place.id).id for place in evidence]

    def count(self, *evidence, **options):
        return len(set(self.ids(*evidence, **options)))


@pytest.fixture
def history():
    return History()


def released_id(anchor):
    return f"{number_of(anchor):016x}"[:12]


def test_a_checkout_without_a_remote_never_bridges_two(history):
    shop = history.work(history.clone("/shop", SHOP))
    copy = history.work(history.clone("/copy"))
    clinic = history.work(history.clone("/clinic", CLINIC))
    unclear = history.work(history.clone("/unclear"))
    assert history.count(shop, copy) == 1
    assert history.count(shop, clinic, unclear) == 3


def test_a_folder_keeps_its_id_as_it_becomes_a_repository_and_changes_its_remote(history):
    plain = history.record(Place("/site", version=1))
    [first_id] = history.ids(plain)
    site = history.clone("/site")
    steps = [history.work(site, remote) for remote in ("", SHOP, "forge.example/shop/store")]
    elsewhere = history.work(history.clone("/elsewhere", SHOP, machine=DESKTOP))
    assert set(history.ids(plain, *steps, elsewhere)) == {first_id}
    assert history.projects().all[0].name == "store"


def test_a_changed_remote_is_recognised_before_anything_is_recorded_under_it(history):
    site = history.clone("/site", SHOP)
    history.work(site)
    assert history.projects().of(Place("/site", CLINIC, "c1", inode=7, created=site.created, version=1))
    assert not history.projects().of(Place("/site", CLINIC, "c1", inode=7, created=99, version=1))


@pytest.mark.parametrize("released", [False, True])
def test_clones_of_a_starter_take_their_early_sessions_with_them(history, released):
    shop, clinic = history.clone("/shop", STARTER), history.clone("/clinic", STARTER)
    early_shop, early_clinic = (history.work(clone, released=released) for clone in (shop, clinic))
    late_shop = history.work(shop, SHOP, released=released)
    late_clinic = history.work(clinic, CLINIC, released=released)
    starter = history.work(history.clone("/starter", STARTER), released=released)
    assert history.count(early_shop, late_shop) == 1
    assert history.count(early_clinic, late_clinic) == 1
    assert history.count(late_shop, late_clinic, starter) == 3


def test_two_clients_that_fall_back_on_one_remote_stay_apart(history):
    shop, clinic = history.clone("/shop", SHOP), history.clone("/clinic", CLINIC)
    before = history.work(shop), history.work(clinic)
    history.work(shop, STARTER)
    history.work(clinic, STARTER)
    assert history.count(*before) == 2


@pytest.mark.parametrize("released", [False, True])
def test_a_fresh_clone_in_the_same_folder_is_another_project(history, released):
    before = history.work(history.clone("/site", SHOP), released=released)
    gone = history.gone("/site")
    assert history.count(before, gone) == 1
    after = history.work(history.clone("/site", CLINIC))
    assert history.count(before, gone, after) == 3


def test_what_the_release_recorded_under_an_alias_joins_its_canonical_remote(history):
    old = history.work(history.clone("/old", "work/shop/site"), released=True)
    new = history.work(history.clone("/new", SHOP), alias="work/shop/site")
    assert history.ids(old, new) == [released_id("c1")] * 2
    assert history.projects().all[0].remotes == [SHOP]


def test_a_split_on_upgrade_leaves_the_id_and_the_name_with_the_oldest_part(history):
    shop = history.work(history.clone("/shop", SHOP), released=True)
    clinic = history.work(history.clone("/clinic", CLINIC), released=True)
    renamed = ProjectOverride(name="Sites", members=(Member(*clinic.key), Member(*shop.key)))
    projects = history.projects([renamed])
    assert projects.at(shop.id).id == released_id("c1")
    assert projects.at(shop.id).name == "Sites"
    assert projects.at(clinic.id).name == "site"


def test_a_merge_by_the_release_stands_under_its_id(history):
    plain = history.record(Place("/drafts"))
    shop = history.work(history.clone("/shop", SHOP), released=True)
    merged = [ProjectOverride(members=(Member(*plain.key), Member(*shop.key)))]
    assert history.ids(plain, shop, overrides=merged) == [released_id("c1")] * 2
    assert history.projects(merged).named(released_id(plain.id)).id == released_id("c1")


def test_a_plain_folder_keeps_its_id_when_another_machine_writes_to_it(history):
    for number in range(8):
        plain = history.record(Place(f"/notes{number}"))
        desktop = history.projects(me=DESKTOP)
        written = history.record(desktop.place(desktop.at(plain.id)), DESKTOP)
        assert history.ids(plain, written) == [released_id(plain.id)] * 2


def test_a_teammate_neither_joins_nor_renames(history):
    theirs = history.clone("/theirs", SHOP, machine=MATE)
    in_shop = history.work(theirs, released=True)
    in_clinic = history.work(theirs, CLINIC, released=True)
    shop = history.work(history.clone("/shop", SHOP))
    diary = history.record(Place("/diary", version=1))
    clinic = history.work(history.clone("/clinic", CLINIC, "c2"))
    history.record(Place(f"{LAPTOP.hex()}:/diary", SHOP, "c2", "/clinic"), MATE)
    history.record(Place(f"{LAPTOP.hex()}:/diary", main_root="/another-name"), MATE)
    assert history.count(shop, diary, clinic) == 3
    assert history.ids(in_shop, in_clinic) == history.ids(shop, clinic)
    assert sorted(project.name for project in history.projects().all) == ["diary", "site", "site"]


def test_lost_checkouts_are_placed_only_by_clues_that_agree(history):
    main, worktree = history.gone("/a/site"), history.gone("/a/site/.worktrees/1", "/a/site")
    sibling, reused, silent = history.gone("/a/tree"), history.gone("/b/site"), history.gone("/c/site")
    shop = history.work(history.clone("/shop", SHOP))
    clues = {"remotes": {main.id: {SHOP}, reused.id: {SHOP, CLINIC}}, "worktrees": {worktree.id: {"/a/tree"}}}
    assert history.count(main, worktree, sibling, shop, **clues) == 1
    assert history.count(shop, reused, silent, **clues) == 3


def test_commits_join_lost_checkouts_only_if_they_went_both_ways(history):
    starter, client, twin = map(history.gone, ["/starter", "/client", "/twin"])
    shared = frozenset([(starter.id, client.id), (starter.id, twin.id), (twin.id, starter.id)])
    assert history.count(starter, twin, shared_commits=shared) == 1
    assert history.count(starter, client, shared_commits=shared) == 2


def act(history, rng, checkouts, clients):
    """Do one random thing. `clients` gains the client for whom each piece of evidence was certainly recorded."""
    machine = rng.choice([LAPTOP, LAPTOP, DESKTOP, MATE])
    folder = f"/src/{rng.randrange(5)}"
    client = f"client{rng.randrange(3)}"
    checkout = checkouts.get((machine, folder))
    action = rng.choice(["clone", "work", "point", "point", "move", "delete", "plain"])
    if machine == MATE:
        root = rng.choice([folder, f"{LAPTOP.hex()}:{folder}"])
        remote = rng.choice(["", STARTER, f"forge.example/{client}/site"])
        evidence = history.record(Place(root, remote, rng.choice(["", "c1"]), version=rng.randrange(2)), MATE)
        history.evidence[evidence.id] = evidence._replace(clock=rng.randrange(evidence.clock + 1))
        return
    if not checkout and action == "plain":
        history.record(Place(folder, version=1), machine)
        return
    if checkout and action == "delete":
        del checkouts[machine, folder]
        history.record(Place(folder, missing=True, version=1), machine)
        return
    if not checkout or action == "clone":
        remote = rng.choice(["", STARTER, f"forge.example/{client}/site"])
        checkout = checkouts[machine, folder] = history.clone(folder, remote, rng.choice(["c1", "c2"]), machine)
        checkout.client = client if client in remote else ""
    elif action == "point":
        checkout.client = checkout.client or client
        checkout.remote = f"forge.example/{checkout.client}/{'store' if checkout.client in checkout.remote else 'site'}"
    elif action == "move":
        del checkouts[machine, folder]
        checkout.folder = f"/src/{rng.randrange(5)}"
        checkouts[machine, checkout.folder] = checkout
    evidence = history.work(checkout)
    if checkout.client:
        clients[evidence.id] = checkout.client


def own_view(projects):
    """Return the id and name of each own place's project."""
    return {
        place.id: (project.id, project.name) for project in projects.all for place in project.evidence if place.is_own
    }


def members_by_id(projects):
    members = {project.id: {place.id for place in project.evidence if place.is_own} for project in projects.all}
    return {id_: places for id_, places in members.items() if places}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_identity_under_random_acts(history, seed):
    rng = random.Random(seed)
    checkouts, clients, shown, before = {}, {}, set(), {}
    for _ in range(30):
        act(history, rng, checkouts, clients)
        projects = history.projects()
        now = members_by_id(projects)
        assert len({project.id for project in projects.all}) == len(projects.all)
        for places in now.values():
            assert len({clients[place] for place in places if place in clients}) <= 1

        known = set().union(*before.values())
        for id_, places in before.items():
            for new_id, new_places in now.items():
                if new_places & known == places:  # it was neither joined to another nor split
                    assert new_id == id_
        shown |= now.keys()
        assert all(map(projects.with_id, shown))
        before = now

    evidence = list(history.evidence.values())
    rng.shuffle(evidence)
    own_evidence = [place for place in evidence if place.is_own]
    assert own_view(Projects(evidence, DESKTOP, lambda device: device)) == own_view(projects)
    assert own_view(Projects(own_evidence, LAPTOP, lambda device: device)) == own_view(projects)
    for project in projects.all:
        assert projects.of(projects.place(project)) == project or not project.evidence[0].is_own
