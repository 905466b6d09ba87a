"""Made-up details for made-up mail: names, addresses, dates, numbers and stack traces."""

from __future__ import annotations

from random import Random
from string import ascii_uppercase, digits

_NAMES = (
    *("Alex", "Ali", "Amy", "Ana", "Anna", "Ben", "Carlos", "Chen", "Chris", "Dan", "David"),
    *("Emma", "Eva", "Fatima", "Hans", "Ivan", "James", "Jane", "John", "Jose", "Kate", "Kim"),
    *("Laura", "Lee", "Li", "Lisa", "Maria", "Mark", "Mary", "Mike", "Mohammed", "Nina", "Omar"),
    *("Paul", "Peter", "Raj", "Rob", "Sam", "Sarah", "Sofia", "Steve", "Tom", "Wei", "Yuki"),
)
_SURNAMES = ("Brown", "Davis", "Garcia", "Johnson", "Jones", "Khan", "Martin", "Miller", "Patel", "Smith", "Wang")
_DESKS = ("Support", "Customer Care", "Help Desk", "Service Team", "Billing", "Sales")
_FIRM_ENDINGS = ("Ltd", "Inc.", "GmbH", "LLC", "Group", "S.A.", "Solutions", "& Partners", "Bank", "Logistics", "plc")
_STREETS = ("Street", "Road", "Avenue", "Lane", "Square", "Blvd, Suite 200", "House, 3rd Floor")
_TOWNS = ("London", "New York, NY", "Berlin", "Sydney", "Toronto", "Madrid", "Manchester", "Austin, TX", "Dublin")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Monday", "Wednesday", "Friday")
_MONTHS = ("Jan", "February", "Mar", "April", "May", "Jun", "July", "Aug", "Sep", "October", "Nov", "December")
_PHONES = ("+## ### ### ####", "(###) ###-####", "0### ######", "+## (0)## #### ####", "###.###.####")
_CODES = ("######", "#########", "###-#######-#######", "@@-#####", "@@@-####-####", "@#@##@#@", "@@########@@")

_CODE_WORDS = (
    *("app", "api", "core", "client", "server", "handler", "service", "request", "response", "session", "user", "data"),
    *("get", "run", "load", "parse", "send", "process", "invoke", "call", "main", "index", "utils", "http", "json"),
    *("payment", "account", "order", "login", "view", "worker", "queue", "config", "cache", "file", "thread", "module"),
)
_ERRORS = ("TypeError", "ValueError", "KeyError", "NullPointerException", "IOException", "RuntimeError", "Exception")
_COMPLAINTS = (
    *("object has no attribute", "Cannot read properties of undefined", "connection refused", "timed out", "null"),
    *("index out of range", "Object reference not set to an instance of an object", "invalid argument", "not found"),
    *("permission denied", "unexpected token", "failed with status code 500", "is not a function", "no such file"),
)
# How a trace starts, each of its frames, and how it ends.
_TRACES = (
    (
        "Traceback (most recent call last):",
        '  File "/{a}/{b}/{c}.py", line {n}, in {d}\n    {b} = {a}.{d}({c})',
        "{error}",
    ),
    ('Exception in thread "main" java.lang.{error}', "\tat com.{a}.{b}.{C}.{d}({C}.java:{n})", "\t... {n} more"),
    ("Caused by: org.{a}.{error}", "\tat org.{a}.{b}.{C}$1.{d}(Unknown Source)", ""),
    ("Uncaught {error}", "    at {C}.{d} (/{a}/node_modules/{b}/{c}.js:{n}:{m})", ""),
    ("{error}", "    at async {d} (https://{a}.example.com/{b}.min.js:{m}:{n})", ""),
    ("Unhandled exception. System.{error}", "   at {C}.{d}(String {a}) in C:\\{b}\\{C}.cs:line {n}", ""),
    ("Fatal error: {error}\nStack trace:", "#{m} /var/www/{a}/{c}.php({n}): {C}->{d}()", "#{m} main"),
    ("", "2024-03-{m} 10:{m}:07,{n} ERROR [{a}.{b}] {error}", ""),
    ("Segmentation fault (core dumped)", "#{m} 0x0000{n}f{m}a in {a}::{d} () from lib{b}.so", ""),
)


def first_name(random: Random) -> str:
    """Half are made up, so that a name is known by where it stands."""
    return random.choice(_NAMES) if random.random() < 0.5 else _syllables(random).title()


def full_name(random: Random) -> str:
    surname = random.choice(_SURNAMES) if random.random() < 0.5 else _syllables(random).title()
    return f"{first_name(random)} {surname}"


def code(random: Random) -> str:
    """The number of an order or a ticket."""
    return _filled(random.choice(_CODES), random)


def details(random: Random) -> dict[str, str]:
    """A value for each field that a phrase of `mail_phrases.yaml` may have."""
    firm = _syllables(random)
    name = full_name(random) if random.random() < 0.7 else random.choice(_DESKS)
    domain = f"{firm}.{random.choice(('com', 'com', 'org', 'co.uk', 'de', 'io', 'example'))}"
    street = f"{_syllables(random).title()} {random.choice(_STREETS)}"
    return {
        "name": name,
        "address": f"{name.lower().replace(' ', '.')}@{domain}",
        "company": f"{firm.title()} {random.choice(_FIRM_ENDINGS)}",
        "site": random.choice(("www.", "https://", "https://www.")) + domain,
        "street": f"{random.randint(1, 300)} {street}, {random.choice(_TOWNS)}",
        "phone": _filled(random.choice(_PHONES), random),
        "number": code(random),
        "date": _date(random),
        "time": f"{random.randint(1, 12)}:{random.randint(0, 59):02}{random.choice(('', '', ' AM', ' PM', ' +0100'))}",
    }


def stack_trace(random: Random) -> str:
    first, frame, last = random.choice(_TRACES)
    error = f"{random.choice(_ERRORS)}: {random.choice(_COMPLAINTS)}"
    lines = []
    for line in [first, *[frame] * random.randint(1, 4), last]:
        a, b, c, d, e = random.sample(_CODE_WORDS, 5)
        numbers = {"n": random.randint(10, 999), "m": random.randint(1, 28)}
        lines.append(line.format(a=a, b=b, c=c, d=d, C=c.title() + e.title(), error=error, **numbers))
    return "\n".join(filter(None, lines))


def _syllables(random: Random) -> str:
    return "".join(random.choice("bdfghjklmnprstvyz") + random.choice("aeiou") for _ in range(random.randint(2, 3)))


def _filled(pattern: str, random: Random) -> str:
    """With a digit for each # and a capital for each @."""
    choices = {"#": digits, "@": ascii_uppercase}
    return "".join(random.choice(choices.get(mark, mark)) for mark in pattern)


def _date(random: Random) -> str:
    day = random.randint(1, 28)
    month = random.randint(1, 12)
    year = random.randint(2015, 2030)
    weekday = random.choice(_DAYS)
    in_words = (f"{weekday}, {_MONTHS[month - 1]} {day}, {year}", f"{weekday} {day} {_MONTHS[month - 1]} {year}")
    in_numbers = (f"{day:02}.{month:02}.{year}", f"{month}/{day}/{year}", f"{year}-{month:02}-{day:02}")
    return random.choice((*in_words, *in_words, *in_numbers, f"{year}年{month}月{day}日"))
