"""How test runners, compilers and linters word their results. Each pattern suits both RE2 and Python's `re`."""

# Task runners put the task's name before each line, as `[lint] ` or `web:test: `.
TASK = r"(?:\[\S+\] |[@\w/-]+:[a-z][a-z:-]*: )"
_TIME = r"[\d.,]+ ?(?:[mµu]?s|sec|seconds)"
_FILE = r"\S+\.[A-Za-z]\w*"

# The one group of each pattern is the test's name.
FAILED_TESTS = (
    r"--- FAIL: (\S+)",  # Go
    r"_{3,} (?:ERROR at \w+ of )?([^\s_]\S*(?:\[.*\])?) _{3,}$",  # pytest
    r"(?:FAILED|ERROR) \S+\.py::([^\s\[]+(?:\[.*?\])?)",
    r"(?:FAIL|ERROR): (\w+) \([\w.]+\)",  # unittest
    r"test (\S+) \.\.\. FAILED",  # Cargo
    r"---- (\S+) stdout ----",
    rf"FAIL \[ *{_TIME}\] (?:\(.*\) )?\S+ (\S+)",  # nextest
    r"● (.+ › .+|[a-z].+)",  # Jest
    rf"[✕✖×✗] (.+?) [(\[]?{_TIME}[)\]]?$",  # the lists of Jest, Vitest, Bun and Node
    rf"FAIL +(?:\|\S+\| +)?{_FILE} > (.+)",  # Vitest
    rf"\(fail\) (.+?)(?: \[{_TIME}\])?$",  # Bun
    rf"(\S.*?) \.\.\. FAILED \({_TIME}\)",  # Deno
    r"not ok \d+ (?:- )?([^#\n]+)$",  # TAP, as from Bats
    rf"\d+\) (?:\[.+\] › )?{_FILE}:\d+:\d+ › ([^─\n]+)",  # Playwright
    r"rspec \S+ # (.+)",
    r"(\w[\w:]*#test_\S+?)(?: \[\S+\])?:$",  # Minitest
    r"\d+\) ([\w\\]+::\w+)",  # PHPUnit
    r"\d+\) test (.+) \([\w.]+\)$",  # ExUnit
    r"([\w.$()\[\]]+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",  # Maven
    r"([\w.]+ > .+) FAILED$",  # Gradle
    r"Failed (\S.*) \[[<\d][\w .]*s\]$",  # .NET
    r"\[  FAILED  \] ([\w/]+\.[\w/]+)",  # GoogleTest
    r"\d+/\d+ Test +#\d+: (\S+) \.+ *\*{3}(?:Failed|Exception|Timeout)",  # CTest
    r"Test [Cc]ase '(.+)' failed",  # XCTest
    r"✘ Test (.+) failed after",  # Swift Testing
    r"\d\d:\d\d \+\d+(?: ~\d+)? -\d+: (.+) \[E\]$",  # Dart
    r"- (.+) \*{3} FAILED \*{3}",  # ScalaTest
)
# Mocha and RSpec number their failures. So does any list, so this counts only beside their totals.
NUMBERED_TEST = r"\d+\) (\S.*?):?$"
NUMBERED_TOTALS = r"^ *[1-9]\d* failing$|^\d+ examples?, [1-9]\d* failure"

# A compiler's or a linter's finding. Where the pattern names no file, one stands on a line nearby.
DIAGNOSTICS = (
    rf"(?:vet: |e: )?{_FILE}:\d+:\d+:? \S",  # Go, GCC, Clang, Swift, Kotlin, Flake8, RuboCop, Pyright, Biome and more
    rf"{_FILE}:\d+: (?:fatal )?error\b",  # javac, mypy
    rf"{_FILE}:\d+: .* \([a-z][\w-]+\)$",  # a linter that names its rule, and no column
    rf"{_FILE}\(\d+,\d+\): error\b",  # tsc, C#
    rf"{_FILE}:\[\d+,\d+\] ",  # Maven
    rf"(?:at )?{_FILE} (?:format|organizeImports|assist/\S+) .*━",  # Biome
    r"\d+:\d+ +(?:error|✖) +\S",  # ESLint, Stylelint
    r"error\[[\w-]+\]: ",  # rustc
    r"(?:error: |[A-Z]{1,5}\d{3,4} ).*\n.*--> ",  # Clippy, Ruff
    r"\^-*\^? SC\d+",  # ShellCheck
    rf"error • .* • {_FILE}:\d+",  # Dart
    r"[Ww]ould reformat:? \S|Diff in \S+:\d|Code style issues found|unformatted: ",  # Black, Ruff, rustfmt, Prettier
)

# The error with which a program ended, as its language prints it.
EXCEPTION = (
    r"(?:E +|Caused by: |Uncaught |Exception in thread \S+ )?[\w.:\\]*\w(?:Error|Exception)(?: \[\w+\])?: "
    r"|E {3}\S|panic: |Cannot find (?:module|package) "
)

# A runner's totals.
TESTS_FAILED = (
    rf"^{TASK}?FAIL(?:\t|$)|^[#ℹ] fail [1-9]"
    rf"|(?:^{TASK}?[= ]*|[,;|] |(?:Tests|Suites|Files):? +)[1-9]\d* (?:failed|failing|fail$|failures?\b)"
    r"|\b(?:Failures|Failed): +[1-9]|^FAILED \(\w+=|^FAILURES!|\d errors? during collection"
)
TESTS_PASSED = (
    rf"^{TASK}?(?:ok +\t|PASS$|OK\b)|\b[1-9]\d* (?:passed|passing|pass$)|\b0 (?:failures|failed|fail$)|^[#ℹ] fail 0"
    r"|\b(?:Failures|Failed): +0|All tests passed|100% tests passed"
)
SUCCESS = (
    rf"{TESTS_PASSED}|BUILD SUCCE|Build succeeded|^ *Finished |(?i:\b(?:0|no) (?:issues|errors|problems|offenses)\b"
    r"|all checks passed|compiled successfully|built in \d)"
)
NOTHING_RAN = r"(?i:no tests (?:ran|found)|\b(?:ran|collected) 0 (?:tests|items))"
