"""Words that make poor tags however rare they are, which in a young store is all that the index can say of them."""

_FUNCTION_WORDS = """
    a about above across after again against all almost along already also although always am among an and another
    any anything are aren around as at away back be because been before behind being below between beyond both but
    by can cannot could couldn did didn do does doesn doing don done down during each eg either else enough etc even
    ever every everything few for from further had has hasn have haven having he her here him his how however ie if
    in inside instead into is isn it its itself just least less let like many may maybe me might more most much must
    my neither never no none nor not nothing now of off often ok on once one only onto or other others otherwise our
    out outside over own per rather same several she should shouldn since so some something sometimes still such
    than that the their them then there therefore these they this those though through thus to too under unless
    until up upon us very via vs was wasn we well were what whatever when whenever where whether which while who
    whose why will with within without won would wouldn yes yet you your
    aber auch auf aus bei das dass dem den der des die ein eine einem einen einer für ist mit nach nicht noch nur
    oder sich sind und vom von weil wenn werden wie wir wird zu zum zur au aux avec ce dans de des du en est et la
    le les nous pas pour que qui sont sur un une como con del el las los para por se una
"""
_VAGUE_WORDS = """
    able accept acceptance active actual add address affect ago allow alternative appear apply approach ask assume
    available avoid bad base basic become begin behavior behaviour benefit best better big break bring broken call
    capability case cause change check choice choose chose clarify clean clear close cmd code come common complete
    comprehensive confirm consider contain context continue correct could create criteria current custom day decide
    decision default define description detail detect determine different direct due easy empty enable end enhance
    ensure entire err error example exist expect extra fact fail failure false feature file final find fine finish
    first five fix follow found four full fully func function functionality future general get give given go goal
    goes good got handle happen hard help high hold hour idea ignore impact implement implementation important
    improve include incorrect info information internal introduce investigate involve issue item keep kept key kind
    know large last late later leave left level lib likely line list little live long look lose lost low made main
    make manual match mean mention minute miss mode move multiple name necessary need new next nil non normal note
    null number occur old open option order original overview part pass past people phase pkg place point possible
    post potential pre present prevent previous problem proceed produce proper propose provide put ran rationale
    read ready real reason receive reduce refer reference reject related remain remove replace report require
    requirement result return right root run say scope second see seem seen send sent set show side similar simple
    single small solution special specific src start stay step stop string stuff sub successful suggest summary
    support sure take task tell ten thing think third three time tmp today todo told top total trade true try turn
    twice two type unknown update usage use useful user value various verify want way week went whole wip work write
    written wrong year
"""

FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
"""English, with the commonest of German, French and Spanish. They are never tags."""
VAGUE_WORDS = _VAGUE_WORDS.split()
"""Tags only when a note has nothing better."""
ABBREVIATIONS = {
    "authentication": "auth", "authenticat": "auth", "configuration": "config", "databas": "db", "dependency": "dep",
    "documentation": "doc", "environment": "env", "kubernet": "k8s", "performanc": "perf", "postgresql": "postgr",
    "repository": "repo", "synchronization": "sync", "synchronisation": "sync",
}  # fmt: skip
"""By stem, so that a note on authentication is offered the project's tag `auth`."""
