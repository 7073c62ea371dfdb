"""What the benchmarks run. Each job is our command, and perhaps a peer's that does the same."""

PROSE = "$CORPORA/prose.train.txt"
MULTILINGUAL = "$CORPORA/multilingual.train.txt"
LMPLZ = "lmplz -S 2G -T ."
LOOPS = "python $BENCHMARKS/loops.py"
DATASETS = "python -P $BENCHMARKS/dataset_peers.py"

# Files that jobs read, with the command that writes each to $@.
INPUTS = {
    "held-out.txt": "for _ in {1..20}; do cat $CORPORA/prose.test.txt; done > $@",
    "held-out.gz": "gzip -1 < held-out.txt > $@",
    "one-word-lines.txt": "tr ' ' '\\n' < held-out.txt > $@",
    "long-lines.txt": "paste -d' ' $(printf -- '- %.0s' {1..1000}) < held-out.txt > $@",
    "one-line.txt": f"tr '\\n' ' ' < {PROSE} | sed '$a\\' > $@",
    "sentence.txt": "echo the cat sat on the mat > $@",
    "contexts.txt": "for n in 3 5 7 9; do head -25000 $CORPORA/prose.test.txt | cut -d' ' -f1-$n; done > $@",
    "prefixes.txt": "sed -E 's/( [^ ]{1,2})[^ ]*$/\\1/' contexts.txt > $@",
    "short.jsonl": f"{LOOPS} documents 1 - held-out.txt > $@",
    "long.jsonl": f"{LOOPS} documents 20 - held-out.txt > $@",
    "many.jsonl": "for _ in {1..4}; do cat long.jsonl; done > $@",
    "many.jsonl.zst": "ngramlm filter -q kjv.nlm many.jsonl --field text --min-perplexity 0 -o $@",
    "many.parquet": f"{DATASETS} parquet many.jsonl $@",
    "short.parquet": f"{DATASETS} parquet short.jsonl $@",
    "short.jsonl.zst": "ngramlm filter -q kjv.nlm short.jsonl --field text --min-perplexity 0 -o $@",
    "raw.txt": "head -c 50000000 $CORPORA/raw.train.txt | sed '$d' > $@",
    "tokenized.txt": f"{DATASETS} tokenize raw.txt > $@",
    "pieces.txt": f"{DATASETS} pieces ccnet.sp raw.txt > $@",
    "ccnet.bin": "ngramlm estimate -n 5 pieces.txt -o $@",
    "crawl.jsonl": f"for _ in {{1..10}}; do {LOOPS} documents 10 - $CORPORA/raw.test.txt; done > $@",
    "prose.gz": f"gzip -1 < {PROSE} > $@",
    "chars.txt": "for _ in {1..6}; do cat $CORPORA/chars.train.txt; done > $@",
    "russian.txt": "for _ in {1..200}; do cat $CORPORA/russian.test.txt; done > $@",
    "subwords.model": f"{LOOPS} subwords 8000 $@ $CORPORA/kjv.train.txt",
    "subwords.txt": f"{LOOPS} split - subwords.model $CORPORA/kjv.train.txt > $@",
    "prose.counts": f"ngramlm count -n 5 {PROSE} -o $@",
    "prose.arpa": f"ngramlm estimate -n 5 {PROSE} -o $@",
    "prose.nlm": f"ngramlm estimate -n 5 {PROSE} -o $@",
    "prose.8bit.nlm": "ngramlm quantize prose.nlm -o $@",
    "pruned.nlm": "ngramlm prune prose.nlm --size 2500000 -o $@",
    "foreign.nlm": "ngramlm convert lmplz.arpa -o $@",
    "kjv.nlm": "ngramlm estimate -n 5 $CORPORA/kjv.train.txt -o $@",
    "russian.nlm": "ngramlm estimate -n 5 $CORPORA/russian.train.txt -o $@",
    "chars.nlm": "ngramlm estimate -n 6 $CORPORA/chars.train.txt -o $@",
    "lmplz.arpa": f"{LMPLZ} -o 5 < {PROSE} > $@",
    "prose.probing": "build_binary probing lmplz.arpa $@",
    "plain.trie": "build_binary trie lmplz.arpa $@",
    "prose.trie": "build_binary -q 8 -b 8 -a 255 trie lmplz.arpa $@",
    **{
        f"{name}.probing": f"ngramlm convert {name}.nlm -o out.arpa && build_binary probing out.arpa $@"
        for name in ("pruned", "russian", "chars")
    },
    "multilingual.txt": "for _ in {1..20}; do cat $CORPORA/multilingual.test.txt; done > $@",
    "multilingual.nlm": f"ngramlm estimate -n 5 {MULTILINGUAL} -o $@",
    "multilingual.arpa": f"{LMPLZ} -o 5 < {MULTILINGUAL} > $@",
    "multilingual.probing": "build_binary probing multilingual.arpa $@",
    "multilingual.jsonl": f"{LOOPS} documents 20 - multilingual.txt > $@",
    "multilingual.parquet": f"{DATASETS} parquet multilingual.jsonl $@",
    "multilingual.counts": f"ngramlm count -n 5 {MULTILINGUAL} -o $@",
    "multilingual-ours.arpa": "ngramlm convert multilingual.nlm -o $@",
    "multilingual-contexts.txt": "cut -d' ' -f1-4 multilingual.txt | sed -n 1,100000p > $@",
    "code.nlm": "ngramlm estimate -n 5 $CORPORA/code.train.txt -o $@",
    "billion.txt": "ngramlm generate code.nlm --sentences 130000000 > $@",
    "prose.fst": "ngramread --ARPA prose.arpa $@",
    "kjv.fst": "ngramlm convert kjv.nlm | ngramread --ARPA - $@",
}


def estimating(text, order, ours="", theirs=""):
    return f"ngramlm estimate -n {order} {text} {ours} -o out.arpa", f"{LMPLZ} -o {order} {theirs} < {text} > out.arpa"


def scoring(command, text="held-out.txt", ours="prose.nlm", theirs="prose.probing"):
    level = "summary" if command.startswith("perplexity") else "sentence"
    return f"ngramlm {command} {ours} {text}", f"query -v {level} {theirs} < {text}"


def looping(ours, theirs, model="prose.nlm"):
    return f"{LOOPS} {ours} ngramlm {model} held-out.txt", f"{LOOPS} {theirs} kenlm prose.probing held-out.txt"


def filtering(records):
    ours = f"ngramlm filter prose.nlm {records} --field text --max-perplexity 100"
    return ours, f"{LOOPS} filter kenlm prose.probing {records}"


def selecting(records, suffix):
    ours = f"ngramlm filter -q prose.nlm {records}.{suffix} --field text --keep 10% -o out.{suffix}"
    return ours, f"{DATASETS} best prose.probing {records}.{suffix} out.{suffix}"


def both_ways(command, call):
    """A feature through Python, against the same through its command."""
    program = f"import ngramlm as n; {call}".replace("MODEL", "n.load('multilingual.nlm')").replace(
        "TRAIN", f"'{MULTILINGUAL}'"
    )
    return f'python -W ignore -c "{program}"', f"ngramlm {command} -q".replace("MODEL", "multilingual.nlm").replace(
        "TRAIN", MULTILINGUAL
    )


FEATURES = {
    "estimate": both_ways("estimate -n 5 TRAIN -o out.nlm", "n.estimate(TRAIN, 5).save('out.nlm')"),
    "count, then estimate": both_ways(
        "estimate -n 5 TRAIN -o out.nlm", "n.estimate(counts=n.count(TRAIN, 5), order=5).save('out.nlm')"
    ),
    "raw text": both_ways("estimate -n 5 TRAIN --raw -o out.nlm", "n.estimate(TRAIN, 5, raw=True).save('out.nlm')"),
    "perplexity": both_ways("perplexity MODEL multilingual.txt", "MODEL.perplexity('multilingual.txt')"),
    "a cache over documents": both_ways(
        "perplexity MODEL multilingual.jsonl --field text --cache 400",
        "MODEL.with_cache(400).perplexity('multilingual.jsonl', field='text')",
    ),
    "a row for each token": both_ways(
        "query MODEL multilingual.txt --format table", "MODEL.token_scores('multilingual.txt')"
    ),
    "the best tenth of Parquet": both_ways(
        "filter MODEL multilingual.parquet --field text --keep 10% -o out.parquet",
        "MODEL.filter('multilingual.parquet', 'out.parquet', field='text', keep='10%')",
    ),
    "predict": both_ways(
        "predict MODEL multilingual-contexts.txt", "list(MODEL.predict_lines('multilingual-contexts.txt'))"
    ),
    "predict, completing a word": both_ways(
        "predict MODEL multilingual-contexts.txt --prefix",
        "list(MODEL.predict_lines('multilingual-contexts.txt', prefix=True))",
    ),
    "score KenLM's probing": both_ways(
        "perplexity multilingual.probing multilingual.txt",
        "n.load('multilingual.probing').perplexity('multilingual.txt')",
    ),
    "write KenLM's probing": both_ways("convert MODEL -o out.bin", "MODEL.save('out.bin')"),
    "write KenLM's 8-bit trie": both_ways(
        "quantize MODEL -o out.trie", "MODEL.quantize(to='kenlm-trie').save('out.trie')"
    ),
    "quantize in 256M": both_ways(
        "quantize multilingual.nlm --memory 256M --temp-dir . -o out.nlm",
        "n.load('multilingual.nlm', memory='256M', temp_dir='.').quantize().save('out.nlm')",
    ),
    "prune to a tenth": both_ways("prune MODEL --size 1800000 -o out.nlm", "MODEL.prune(size=1800000).save('out.nlm')"),
    "compare with a gate": both_ways(
        "compare MODEL multilingual.probing --text multilingual.txt --max-increase 1%",
        "n.compare(['multilingual.nlm', 'multilingual.probing'], 'multilingual.txt', max_increase='1%')",
    ),
}

JOBS = {
    "headline: text to ARPA": estimating(PROSE, 5),
    "headline: text to binary": (
        f"ngramlm estimate -n 5 {PROSE} -o out.nlm",
        f"{LMPLZ} -o 5 < {PROSE} > out.arpa && build_binary probing out.arpa out.probing",
    ),
    "headline: perplexity": scoring("perplexity"),
    "headline: perplexity, one thread": scoring("perplexity -j 1"),
    "headline: query": scoring("query"),
    "headline: query, one thread": scoring("query -j 1"),
    "headline: ARPA to binary": (
        "ngramlm convert prose.arpa -o out.nlm",
        "build_binary probing prose.arpa out.probing",
    ),
    "headline: lmplz's ARPA to binary": (
        "ngramlm convert lmplz.arpa -o out.nlm",
        "build_binary probing lmplz.arpa out.probing",
    ),
    "headline: lmplz's ARPA to 8 bits": (
        "ngramlm quantize lmplz.arpa -o out.nlm",
        "build_binary -q 8 -b 8 -a 255 trie lmplz.arpa out.trie",
    ),
    "headline: perplexity at 8 bits": scoring("perplexity", ours="prose.8bit.nlm", theirs="prose.trie"),
    "multilingual: text to ARPA": estimating(MULTILINGUAL, 5),
    "multilingual: text to binary": (
        f"ngramlm estimate -n 5 {MULTILINGUAL} -o out.nlm",
        f"{LMPLZ} -o 5 < {MULTILINGUAL} > out.arpa && build_binary probing out.arpa out.probing",
    ),
    **{
        f"multilingual: {command}": scoring(command, "multilingual.txt", "multilingual.nlm", "multilingual.probing")
        for command in ("perplexity", "query")
    },
    "multilingual: lmplz's ARPA to binary": (
        "ngramlm convert multilingual.arpa -o out.nlm",
        "build_binary probing multilingual.arpa out.probing",
    ),
    "KenLM's files: perplexity on probing": scoring("perplexity", ours="prose.probing"),
    "KenLM's files: the same, one thread": scoring("perplexity -j 1", ours="prose.probing"),
    "KenLM's files: a loop of score": looping("score", "score", "prose.probing"),
    "KenLM's files: a loop of BaseScore": looping("words", "words", "prose.probing"),
    "KenLM's files: perplexity on a trie": scoring("perplexity", ours="plain.trie", theirs="plain.trie"),
    "KenLM's files: perplexity on an 8-bit trie": scoring("perplexity", ours="prose.trie", theirs="prose.trie"),
    "KenLM's files: text to probing": (
        f"ngramlm estimate -n 5 {PROSE} -o out.bin",
        f"{LMPLZ} -o 5 < {PROSE} > out.arpa && build_binary probing out.arpa out.probing",
    ),
    "KenLM's files: our ARPA to probing": (
        "ngramlm convert prose.arpa -o out.bin",
        "build_binary probing prose.arpa out.probing",
    ),
    "KenLM's files: lmplz's ARPA to probing": (
        "ngramlm convert lmplz.arpa -o out.bin",
        "build_binary probing lmplz.arpa out.probing",
    ),
    "KenLM's files: lmplz's ARPA to a trie": (
        "ngramlm convert lmplz.arpa -o out.trie",
        "build_binary -a 255 trie lmplz.arpa out.trie",
    ),
    "estimate: kjv 3-gram": estimating("$CORPORA/kjv.train.txt", 3),
    "estimate: chars 6-gram": estimating("$CORPORA/chars.train.txt", 6, theirs="--discount_fallback"),
    "estimate: chars 10-gram": estimating("$CORPORA/chars.train.txt", 10, theirs="--discount_fallback"),
    "estimate: russian 5-gram": estimating("$CORPORA/russian.train.txt", 5),
    "estimate: kjv subwords 6-gram": estimating("subwords.txt", 6, theirs="--discount_fallback"),
    "estimate: all of prose on one line": estimating("one-line.txt", 5),
    "estimate: one-word lines": estimating("one-word-lines.txt", 3, theirs="--discount_fallback"),
    "estimate: with cutoffs": estimating(PROSE, 5, "--prune 0,0,1", "--prune 0 0 1"),
    "estimate: 3-gram, gzip in and out": (
        "ngramlm estimate prose.gz -o out.arpa.gz",
        f"{LMPLZ} -o 3 < prose.gz | gzip -1 > out.arpa.gz",
    ),
    "estimate: 3-gram, pipe in and out": (
        f"cat {PROSE} | ngramlm estimate | cat",
        f"cat {PROSE} | {LMPLZ} -o 3 | cat",
    ),
    "estimate: kjv 6-gram through a tokenizer": (
        "ngramlm estimate -n 6 $CORPORA/kjv.train.txt --tokenizer subwords.model -o out.arpa",
    ),
    **{
        f"estimate: from {corpus}'s counts, against converting its ARPA": (
            f"ngramlm estimate -n 5 --counts {corpus}.counts -o out.nlm",
            f"ngramlm convert {arpa} -o out.nlm",
        )
        for corpus, arpa in (("prose", "prose.arpa"), ("multilingual", "multilingual-ours.arpa"))
    },
    "count: 5-grams": (f"ngramlm count -n 5 {PROSE} -o out.counts",),
    "score: one sentence, against importing click and NumPy": (
        "ngramlm query prose.nlm sentence.txt",
        "python -c 'import click, numpy'",
    ),
    "score: with each word": (
        "ngramlm query prose.nlm held-out.txt --format kenlm",
        "query prose.probing < held-out.txt",
    ),
    "score: one-word lines": scoring("query", "one-word-lines.txt"),
    "score: lines of 30,000 words": scoring("query", "long-lines.txt"),
    "score: from a pipe": tuple(
        f"cat held-out.txt | {command}" for command in ("ngramlm query prose.nlm", "query -v sentence prose.probing")
    ),
    "score: from gzip": scoring("perplexity", "held-out.gz"),
    "score: straight from ARPA": scoring("perplexity", "$CORPORA/prose.test.txt", "lmplz.arpa", "lmplz.arpa"),
    "score: lmplz's model": scoring("perplexity", ours="foreign.nlm"),
    "score: a pruned model": scoring("perplexity", ours="pruned.nlm", theirs="pruned.probing"),
    "score: russian": scoring("perplexity", "russian.txt", "russian.nlm", "russian.probing"),
    "score: chars 6-gram": scoring("perplexity", "chars.txt", "chars.nlm", "chars.probing"),
    "score: lowercased": ("ngramlm perplexity prose.nlm held-out.txt --lowercase",),
    "score: with a second model": ("ngramlm perplexity prose.nlm held-out.txt --with kjv.nlm=0.1",),
    "score: with a cache": ("ngramlm perplexity prose.nlm held-out.txt --cache 400",),
    "filter: one-line documents, against a Python loop": filtering("short.jsonl"),
    "filter: 20-line documents, against a Python loop": filtering("long.jsonl"),
    "datasets: the best tenth of Parquet": selecting("many", "parquet"),
    "datasets: the best tenth of JSONL.zst": selecting("many", "jsonl.zst"),
    "datasets: the same from one-line rows": selecting("short", "parquet"),
    "datasets: the same from one-line documents": selecting("short", "jsonl.zst"),
    "datasets: CCNet's perplexities": (
        "ngramlm filter -q ccnet.bin crawl.jsonl --field text --tokenizer ccnet.sp --normalize ccnet --annotate ppl",
        f"{DATASETS} ccnet ccnet.bin ccnet.sp crawl.jsonl",
    ),
    **{
        f"datasets: a raw {order}-gram, against ourselves on its tokens": (
            f"ngramlm estimate -n {order} raw.txt --raw -o out.nlm",
            f"ngramlm estimate -n {order} tokenized.txt -o out.nlm",
        )
        for order in (3, 5)
    },
    "datasets: a row for each token": ("ngramlm query prose.nlm held-out.txt --format table",),
    "Python: a loop of score": looping("score", "score"),
    "Python: a loop of BaseScore": looping("words", "words"),
    "Python: batch scoring, against a loop of score": looping("batch", "score"),
    **{f"both ways: {name}": commands for name, commands in FEATURES.items()},
    "generate: 100,000 sentences, 3.1 M tokens": ("ngramlm generate prose.nlm --sentences 100000",),
    "generate: 10,000 sentences, top-k 40": ("ngramlm generate prose.nlm --sentences 10000 --top-k 40",),
    "generate: 1,000 sentences, top-p 0.9": ("ngramlm generate prose.nlm --sentences 1000 --top-p 0.9",),
    "generate: 20,000 from kjv, against OpenGrm": (
        "ngramlm generate kjv.nlm --sentences 20000",
        "ngramrandgen --max_sents=20000 --seed=1 kjv.fst out.far",
    ),
    "predict: top 10 after 100,000 contexts": ("ngramlm predict prose.nlm contexts.txt",),
    "predict: the same, completing a word": ("ngramlm predict prose.nlm prefixes.txt --prefix",),
    "model: prune to a tenth, against OpenGrm": (
        "ngramlm prune prose.nlm --size 2500000 -o out.nlm",
        "ngramshrink --method=relative_entropy --target_number_of_ngrams=2500000 prose.fst out.fst",
    ),
    "model: mix with kjv": ("ngramlm mix prose.nlm kjv.nlm --weights 0.5,0.5 -o out.nlm",),
    "model: quantize a .nlm": ("ngramlm quantize prose.nlm -o out.nlm",),
    "model: .nlm to ARPA": ("ngramlm convert prose.nlm -o out.arpa",),
    "model: check": ("ngramlm check prose.nlm",),
    "model: info": ("ngramlm info prose.nlm",),
    "model: compare three": ("ngramlm compare prose.nlm pruned.nlm prose.8bit.nlm --text $CORPORA/prose.test.txt",),
    "scale: prose in 256M, against ourselves in memory": (
        estimating(PROSE, 5, "--memory 256M --temp-dir .")[0],
        estimating(PROSE, 5)[0],
    ),
    "scale: lmplz's ARPA to binary in 256M": (
        "ngramlm convert lmplz.arpa --memory 256M --temp-dir . -o out.nlm",
        "build_binary -S 256M -T . -a 255 trie lmplz.arpa out.trie",
    ),
    "scale: lmplz's ARPA to 8 bits in 256M": (
        "ngramlm quantize lmplz.arpa --memory 256M --temp-dir . -o out.nlm",
        "build_binary -S 256M -T . -q 8 -b 8 -a 255 trie lmplz.arpa out.trie",
    ),
    "scale: lmplz's ARPA to a KenLM trie in 256M": (
        "ngramlm convert lmplz.arpa --memory 256M --temp-dir . -o out.trie",
        "build_binary -S 256M -T . -a 255 trie lmplz.arpa out.trie",
    ),
    "scale: code in 1G": (
        estimating("$CORPORA/code.train.txt", 5, "--memory 1G --temp-dir .")[0],
        "lmplz -S 1G -T . -o 5 < $CORPORA/code.train.txt > out.arpa",
    ),
}
