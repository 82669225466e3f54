"""Text for the parity suite: the public data where it is at hand, and otherwise the suite's own."""

import os
from pathlib import Path

PAIRS = [
    ("The ferry leaves the harbour at seven.", "Die Fähre verlässt den Hafen um sieben."),
    ("An old woman feeds pigeons in the square.", "Eine alte Frau füttert Tauben auf dem Platz."),
    ("Why is the bakery closed today?", "Warum ist die Bäckerei heute geschlossen?"),
    ("Two boys are building a raft.", "Zwei Jungen bauen ein Floß."),
    ("We paid 12.50 euros for the map, which was too much.", "Wir zahlten 12,50 Euro für die Karte, was zu viel war."),
    ("Snow covers the roof of the barn.", "Schnee bedeckt das Dach der Scheune."),
    ("Please don't wake the dog.", "Bitte weck den Hund nicht."),
    ("A cyclist in a yellow jacket waits at the lights.", "Ein Radfahrer in gelber Jacke wartet an der Ampel."),
    ("The bridge was repaired after the flood.", "Die Brücke wurde nach der Flut repariert."),
    ("My sister's garden is full of bees.", "Der Garten meiner Schwester ist voller Bienen."),
    ("Nobody knew the answer.", "Niemand wusste die Antwort."),
    ("They sing while they wash the dishes.", "Sie singen, während sie abwaschen."),
    ("The museum opens a new room in May.", "Das Museum eröffnet im Mai einen neuen Saal."),
    ("He carried the heavy suitcase up five floors.", "Er trug den schweren Koffer fünf Stockwerke hinauf."),
    ("Good night!", "Gute Nacht!"),
    ("If it rains, the match will be played on Sunday.", "Wenn es regnet, wird das Spiel am Sonntag ausgetragen."),
]

AWKWARD = [
    "",
    "Gr\u00f6\u00dfe caf\u00e9, Gro\u0308\u00dfe cafe\u0301",
    "\ufb01ne \uff21\uff22\uff23 \u2460 \u00bd x\u00b2 \u2167 \u2026",
    "no\u00a0break thin\u2009space wide\u3000space",
    "zero\u200bwidth soft\u00adhyphen \ufeffmark \u200eleft",
    "tab\there\nline\r\nend\u2028more\u0085next",
    "two  spaces,   three \t mixed",
    "  leading spaces",
    "trailing spaces  ",
    "control\x01\x1f\x7f and\x00nul",
    "\u65e5\u672c\u8a9e\u306e\u30c6\u30ad\u30b9\u30c8\u3002 \ud55c\uad6d\uc5b4 \u1112\u1161\u11ab",
    "\u041f\u0440\u0438\u0432\u0435\u0442 \u0645\u0631\u062d\u0628\u0627 \u0663\u0664 \u05e9\u05dc\u05d5\u05dd",
    "\u0928\u092e\u0938\u094d\u0924\u0947 \u0e2a\u0e27\u0e31\u0e2a\u0e14\u0e35",
    "\U0001f600 \U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f1e9\U0001f1ea \u2764\ufe0f \U0001d538",
    "\u201equoted\u201c \u00abso\u00bb it\u2019s \u2014 \u20ac5 \u0130stanbul \u1e9e",
    "it's we'll I'M they'Re 'tis rock'n'roll ''s",
    "3.14159 1,000,000 0x1F 12:30 a1b2",
    "{x < y} \\ ~ ^ `code` <b>&amp;</b>",
    "a\u0323\u0307\u0301\u0327 stacked \u2581 mark \ufffd",
    "fill <extra_id_0> and<extra_id_99>, not <extra_id_100>",
    "ends </s> here<pad> <unk> <s>",
    ">>deu<< a code",
    "a" * 300 + "!" * 70,
]


def shared_lines(name: str) -> list[str]:
    """Empty if the public data is absent."""
    path = Path(os.environ.get("MASKATTN_TEST_DATA", "")) / name
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n") if path.is_file() else []
