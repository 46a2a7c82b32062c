"""What a column's name says about it."""

import re

_THINGS = (
    "account|acct|card|case|client|cust|customer|employee|invoice|item|member|order|passenger|"
    "patient|person|policy|product|record|respondent|row|sample|serial|session|store|student|"
    "subject|ticket|transaction|user"
)
# Matched against a name's lower-case words, joined by spaces.
ID = re.compile(
    rf"(.* )?(id|uuid|guid|sku|ssn)( \d+)?|id \w+|unnamed \d+|\w+nummer|"
    rf"({_THINGS}) ?(id|no|nr|num|number|code|key|ref)"
)
ID_IF_UNIQUE = re.compile(rf"{_THINGS}|(.* )?(code|key)|no|nr|idx|index")
CODE = re.compile(r"(.* )?(zip|(zip|post|postal|pin) ?code|phone( no| number)?|timestamp)")
# Whole numbers under these names stand for kinds or places, not for amounts.
KIND = re.compile(
    r"(?!.* (of|by|per|in) )(.* )?(code|cd|type|category|region|district|county|country|state"
    r"|department|channel|fips|naics|stratum|psu)( no| number)?"
    r"|(post|postal|zip) (area|zone|sector)"
)
LABEL = re.compile(r"(true |ground )?(class|label|target|cluster|truth|outcome)( label)?")
# A plain `weight` is as likely measured, in kilograms.
WEIGHT = re.compile(
    r"(.* )?(sampling|survey|design|person|household|hh|population|raking|stratification"
    r"|respondent|freq|frequency) ?(weight|wgt|wt)s?|sample weights?|fnlwgt|p ?weight"
    r"|perwt|hhwt|pwgtp|wtss\w*|wt(int|mec) .*"
)
DATE = re.compile(r"year|(.* )?date")
MOMENT = re.compile(
    r"(.* )?(date|datum|dt|dob|born|day|since|signup|joined|created|updated|opened|hired)( .*)?"
)
# One table has one value, and the next table another.
EDITION = re.compile(
    r"(.* )?(date|time|year|quarter|month|week|day|period|batch|version|wave)( .*)?"
)


def words(name: str) -> str:
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", apart)).lower()
