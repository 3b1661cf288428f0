"""Ways of breaking P10 and P11, which seeds with tenants must show. `mutations.py` applies them."""

from hookledger.engine import erasing, erasure_tasks, notices
from hookledger.engine.context import Context
from hookledger.handlers.api.routing import _authorize
from hookledger.ledger.audiences import Audiences
from hookledger.ledger.follows import Follows
from hookledger.ledger.payloads import Payloads
from hookledger.ledger.replies import Replies
from hookledger.ledger.subscribers import Subscribers
from hookledger.model import identity, memberships
from hookledger.operations import api_keys, audit, grants, withdrawing
from hookledger.operations.broadcasts import Share

LEAKS = {
    "a tenant's subscriber is filed under no tenant too": (
        memberships.scopes_of,
        {"(tenant.uid, EVERY_TENANT)": "(tenant.uid, EVERY_TENANT, NO_TENANT)"},
    ),
    "a broadcast leaves out tenants": (
        memberships.scopes_of,
        {"(tenant.uid, EVERY_TENANT)": "(tenant.uid,)"},
    ),
    "tenants share a run's id": (identity.run_id, {"[tenant_uid] if tenant_uid else []": "[]"}),
    "tenants share a URL's subscriber": (identity.url_subscriber_id, {"if tenant_id else": "if False else"}),
    "the ledger is not bound": (Context.act_for, {"self.ledger.bound_to(caller.tenant.ref)": "self.ledger"}),
    "a tenant's key may call any route": (_authorize, {"caller.tenant and not for_tenants": "False"}),
    "a share has all of its chunks": (Share.own, {"uids.get(member.id) == member.uid": "member.id > after"}),
    "a share has the run's counts": (
        Share.view,
        {"views.Counts(total=found.total(), **by_state)": "run_reports.run_view(self.ctx, self.run).counts"},
    ),
    "a tenant redrives all of a broadcast": (
        Share.redrive,
        {"frozenset(one.subscriber for one in group)": "named"},
    ),
    "a follow is not read again": (Audiences.not_following, {"follow in follows and ": ""}),
    "a follow has no membership": (
        Follows.add,
        {"_keys(follower, follows)": "_keys(follower, follows)[:len(follows)]"},
    ),
    "a withdrawn topic stays with subscribers": (
        withdrawing.finish,
        {"frozenset(tenant.withdrawing)": "frozenset()"},
    ),
    "a tenant's key adds any topic": (
        grants.check,
        {"not added.issubset(tenant.topics)": "False"},
    ),
    "two requests take the last place": (Subscribers._write_of, {"if change.allowed_by:": "if False:"}),
    "a key is not revoked": (api_keys.revoke, {"if_present(revoked,": "if_present(stored,"}),
    "a key works while its tenant is erased": (api_keys.caller_with, {" or tenant.erasure": ""}),
    "a broadcast's notice names no tenant": (notices._tenants_of, {" or by_uid.get(one.uid)": ""}),
    "the audit entry is written afterwards": (audit.recorded, {"log.put(position, entry, purge_at)": "pass"}),
}
LEFTOVERS = {
    "an erasure does not wait": (erasing._do_page, {"ctx.now() + ctx.settings.outwait_ms": "0"}),
    "an erasure waits half as long": (
        erasing._do_page,
        {"ctx.settings.outwait_ms": "ctx.settings.outwait_ms // 2"},
    ),
    "an erasure does not stop its target again": (
        erasing._do_page,
        {"cursor = task(": "cursor = None if name == 'stop_again' else task("},
    ),
    "an erasure never ends": (
        erasing.advance,
        {
            "progress.finished_at is not None": "False",
            "max(ctx.now(), progress.wait_until)": "ctx.now() + 3_600_000",
        },
    ),
    "packs keep their replies": (Replies._erase_from_packs, {"filter(packs.is_pack, rows)": "()"}),
    "a pack is overwritten": (
        Replies._erase_from_packs,
        {'"body = :seen"': '"body = :seen OR body <> :seen"'},
    ),
    "a pack loses everyone's replies": (Replies._erase_from_packs, {"(row, positions)": "(row, None)"}),
    "a body with no run is left": (Payloads.erase, {"self._erase_page(*_place(run.original))": "True"}),
    "a tenant's keys are left": (erasure_tasks.remove_keys, {"links=False": "links=True"}),
    "reminders are erased only before the wait": (
        erasure_tasks.erase_formers_reminders,
        {"item.doc.subscriber_uid == former.uid": "False"},
    ),
    "a replaced reminder's replies are left": (
        erasure_tasks.erase_reminders_replies,
        {"for one in replaced": "for one in ()"},
    ),
}
