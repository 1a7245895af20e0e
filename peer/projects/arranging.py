"""Writing what a person says about a project. It names places and never moves or erases memory."""

from collections.abc import Iterable, Mapping

from crdt.entry import LOCAL, PERSONAL, Draft, new_subject
from crdt.sessions import Place
from index.arrangements import MEMBER, PROJECT, ROOT, Member
from index.projects import Evidence, Project, Projects
from index.sources import number_of
from peer.indexing.service import Indexing
from peer.items import copies_of, current, item_drafts
from peer.machine import Machine
from peer.spaces.policy import keys_of_machine
from peer.spaces.service import Spaces


def member_of(evidence: Evidence) -> Member:
    return Member(evidence.author, evidence.root, evidence.main_root, evidence.remote, evidence.root_commit)


def _is_local(machine: Machine, member: Member) -> bool:
    place = Place(member.root, member.remote, member.root_commit, member.main_root)
    here = keys_of_machine(machine.replica, machine.replica.me)
    return member.author in here and machine.service(Spaces).space_for(place) == LOCAL


async def arrange(
    machine: Machine,
    projects: Projects,
    project: Project | None,
    fields: Mapping[str, object],
    added: Iterable[Evidence] = (),
    root: Evidence | None = None,
) -> None:
    """Change a project, or start one. The whole state is written, so that this arrangement outranks earlier ones."""
    evidence = [*(project.evidence if project else ()), *added, *([root] if root else ())]
    members = list(dict.fromkeys(map(member_of, evidence)))
    # The folders of a project that stays on this machine must not be named to any other.
    space = LOCAL if any(_is_local(machine, member) for member in members) else PERSONAL
    earlier = reversed(project.arrangements if project else ())
    subject = next((one.subject for one in earlier if set(copies_of(machine.replica, one.subject)) == {space}), None)
    state: dict[str, object] = {f"{MEMBER}{number_of(member)}": member for member in members}
    if project:
        state |= {"name": project.given_name, "workspace": project.workspace, "removed": project.removed}
    if root:
        state[f"{ROOT}{number_of(projects.my_machine)}"] = member_of(root)
    if not subject:  # so that forgetting the project forgets this too
        state["place"] = projects.place_among(evidence)
    await machine.log.append_planned(
        lambda: item_drafts(machine, PROJECT, subject or new_subject(), None, {**state, **fields}, space=space)
    )
    await machine.service(Indexing).caught_up()


async def dissolve(machine: Machine, project: Project) -> None:
    """Leave the project's places to what their evidence says."""

    def plan() -> list[Draft]:
        drafts = []
        for one in project.arrangements:
            item = current(machine.replica, one.subject)
            cleared = {name: None for name in (item.fields if item else ()) if name.startswith((MEMBER, ROOT))}
            drafts += item_drafts(machine, PROJECT, one.subject, None, cleared) if cleared else []
        return drafts

    await machine.log.append_planned(plan)
    await machine.service(Indexing).caught_up()
