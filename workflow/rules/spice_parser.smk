# Rebuilds the parser behind SPICE_approx. Its weights ship with the package, so no other rule needs these.

SPICE_PARSER = STORE / "spice_parser"


rule label_treebank:
    input:
        karpathy=KARPATHY,
    output:
        treebank=directory(SPICE_PARSER / "treebank"),
    log:
        STORE / "logs" / "label_treebank.log",
    conda:
        "../../envs/spacy.yaml"
    params:
        fluent=300_000,
        faulty=45_000,
        seed=0,
    script:
        "../scripts/label_treebank.py"


rule distil_spice_parser:
    input:
        treebank=rules.label_treebank.output.treebank,
    output:
        weights=SPICE_PARSER / "weights.npz",
    log:
        STORE / "logs" / "distil_spice_parser.log",
    conda:
        "../../envs/spacy.yaml"
    script:
        "../scripts/distil_spice_parser.py"
