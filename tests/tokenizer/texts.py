"""Seeded text in many scripts, with emoji, marks and odd spaces."""

from collections.abc import Sequence
from random import Random

SENTENCES = [
    "The quick brown fox doesn't jump; it's 1,984.50 metres off, and we've SEEN it. I'M sure!",
    "I do not know , they 're here ? don 't ask ' why ' ## ##ing <0x41>",
    "def f(x_1):\r\n\treturn x_1**2  # see a/b?c=d&e",
    "Crème brûlée, Straße, İstanbul, ǅungla, Åland, Tiếng Việt, ﬁn de l’été",
    "Съешь же ещё этих булок. ΟΔΥΣΣΕΥΣ, ᾄδω καὶ ΐ",
    "نَصٌّ عربي ١٢٣ ﷺ \u0600٤ שָׁלוֹם עוֹלָם",
    "क्षत्रिय हिन्दी क़िला বাংলা தமிழ் తెలుగు മലയാളം",
    "ภาษาไทยน้ำ ລາວ ខ្មែរ မြန်မာ བོད་ ქართული Հայերեն አማርኛ",
    "東京は日本の首都です。ｶﾞｷﾞ ＡＢＣ１２３ ㍿ 你好，世界！𠮷野家 \uf900",
    "한국어 문장입니다 \u1112\u1161\u11ab\u1100\u1173\u11af ㄱㅏ",
    "🙂 👩‍👩‍👧‍👦 👍🏽 🇯🇵🇫🇷 1️⃣ ❤️ ™️ ©‍ 🏳️‍🌈 🫩",
    "x² ½ Ⅻ ① 𝐀𝔹 ∑ € … — « » ¿ ´ ¨ ▁ Ġ ſ K",
]
WORDS = [word for sentence in SENTENCES for word in sentence.split(" ") if word]
SPACES = [
    *" \t\n\r\v\f\0\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u2009\u200b\u200c\u200d",
    *"\u2028\u2029\u202f\u3000\ufeff\ufffd",
    *["  ", "   ", "\r\n", "\n\n", " \n "],
]
MARKS = "\u0300\u0301\u0308\u0323\u0327\u0334\u0345\u05b0\u093c\u094d\u0958\u1dfb\u3099\ufe0f"


def any_character(random: Random) -> str:
    code = random.randrange(random.choice([0x80, 0x800, 0x3400, 0x20000, 0x110000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


def text(random: Random, tokens: Sequence[str] = ()) -> str:
    """`tokens` appear too, whole and cut short."""
    parts = []
    for _ in range(random.randrange(14)):
        word, token = random.choice(WORDS), random.choice(tokens or WORDS)
        choices = {
            word: 12.0,
            word[random.randrange(len(word)) :].upper(): 1,
            word * 30: 0.1,
            token: 2,
            token[:-1]: 0.5,
            random.choice(SPACES): 2,
            "".join(random.choices(MARKS, k=random.randint(1, 3))): 2,
            any_character(random): 3,
        }
        parts += random.choices(list(choices), list(choices.values()))
        parts.append(random.choice(["", " ", " "]))
    return "".join(parts)
