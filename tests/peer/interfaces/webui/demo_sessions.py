"""The demo's made-up sessions."""

CHORES = [
    ("shop", "Speed up the product listing query", "pytest -q tests/test_listing.py"),
    ("shop", "Fix the stock count after a cancelled order", "pytest -q tests/test_stock.py"),
    ("shop", "Add a size filter to the catalogue", "npm test"),
    ("shop", "Upgrade the dependencies", "uv lock --upgrade"),
    ("billing-api", "Paginate the invoices endpoint", "go test ./invoices"),
    ("billing-api", "Round partial refunds to the cent", "go test ./refunds"),
    ("billing-api", "Log slow ledger queries", "go vet ./..."),
    ("infra", "Rotate the staging certificates", "terraform plan"),
    ("infra", "Cache the build layers in CI", "docker build ."),
    ("docs-site", "Fix the broken links in the guide", "npm run build"),
]

WEBHOOKS = [
    ("user", "Some customers were charged twice last night. Is the payment webhook safe to retry?"),
    ("think", "A double charge points at one event being handled twice. Replaying an event should show it."),
    ("run", "pytest -q tests/test_webhooks.py -k replay", "FAILED test_replay - assert 2 == 1\n1 failed in 0.4s", 1),
    (
        "edit",
        "shop/webhooks.py",
        'def on_payment(event):\n    order = orders.get(event["order"])\n    capture(order)\n',
        'def on_payment(event):\n    if not seen_events.add(event["id"]):\n        return\n'
        '    order = orders.get(event["order"])\n    capture(order)\n',
    ),
    ("run", "pytest -q tests/test_webhooks.py", "14 passed in 1.2s", 0),
    (
        "assistant",
        "It was not. The gateway will **retry a webhook** after 10 seconds, and we captured the payment each time. "
        "Each event id is now stored first:\n\n"
        "```sql\nINSERT INTO seen_events (id) VALUES ($1) ON CONFLICT DO NOTHING;\n```",
    ),
]


def _talk(*texts):
    return list(zip(("user", "assistant") * len(texts), texts, strict=False))


# By name: the machine, the agent, the project, how many hours ago, and the steps.
STORIES = {
    "webhooks": ("laptop", "claude", "shop", 0.03, WEBHOOKS),
    "charges": (
        "desktop", "codex", "billing-api", 0.06,
        [
            ("user", "Require an idempotency key on charges"),
            ("edit", "api/charges.go", "key := \"\"", "key := r.Header.Get(\"Idempotency-Key\")"),
            ("run", "go test ./api", "ok  billing/api  0.8s", 0),
            ("assistant", "A client that has to retry a charge now gets the first answer back, as a webhook does."),
        ],
    ),
    "queue": (
        "build-box", "codex", "infra", 30,
        _talk(
            "Why does the queue worker time out under load?",
            "Each failed webhook goes back on the queue at once, so one retry breeds the next. "
            "I added exponential backoff with jitter, capped at five minutes.",
        ),
    ),
    "idempotency": (
        "desktop", "codex", "shop", 50,
        _talk(
            "Design idempotency keys for checkout",
            "Derive the key from the cart id and its version, so that a retry of one checkout repeats the key and a "
            "changed cart gets a new one. Keep keys for 24 hours, in the same transaction as the order. The webhook "
            "needs its own guard, since the gateway does not send our key back.",
            "What if the first request is still running?",
            "Lock the key's row. The second request waits, and then returns the stored answer.",
        ),
    ),
    "receipt": (
        "laptop", "claude", "shop", 70,
        _talk(
            "Send a receipt after payment",
            "Receipts go through the outbox table, so a webhook never waits for the mail server and a retry is free.",
        ),
    ),
    "tax": (
        "desktop", "claude", "shop", 100,
        _talk(
            "Work out tax per order line",
            "Tax is rounded once for each line, half to even, and the order's tax is the sum of its lines. "
            "Shipping takes the highest rate in the cart. Discounts are spread over the lines first, by value, "
            "and the last line takes the remaining cent.",
        ),
    ),
    "flaky": (
        "laptop", "codex", "shop", 120,
        _talk("Chase the flaky cart test", "It read the wall clock across midnight. The clock is now a fixture."),
    ),
    "cart": (
        "laptop", "claude", "shop", 150,
        _talk(
            "Build the cart API",
            "A cart is a row with a version. Every change names the version that it started from, and gets a 409 if "
            "that is stale. Prices are looked up at checkout, never stored in the cart.",
            "And guests?",
            "A guest's cart hangs on a signed cookie, and merges into the account's cart at sign-in.",
        ),
    ),
    "events": (
        "desktop", "codex", "shop", 190,
        _talk("Try event sourcing for orders", "It works, but every report needs a projection. Plain tables win."),
    ),
    "currency": (
        "laptop", "claude", "shop", 210,
        _talk(
            "Choose a money type",
            "Integer cents with a currency code. Floats drift when summed, and decimals differ between the two "
            "languages that we use. Conversion happens once, at checkout, and the rate is stored with the order.",
        ),
    ),
    "schema": (
        "laptop", "claude", "shop", 240,
        _talk(
            "Sketch the order schema",
            "Three tables: orders, order lines and payments. An order is never edited after payment; a refund is a "
            "payment with a negative amount. Lines copy the name and the price, so the catalogue can change freely.",
        ),
    ),
}  # fmt: skip
