-- A run of flow.yaml, as the first release left it. Never edit this: every later release must finish it alike.
PRAGMA application_id = 1952803445;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    run INTEGER NOT NULL, number INTEGER NOT NULL, path TEXT NOT NULL, step TEXT NOT NULL,
    attempt INTEGER NOT NULL, status TEXT NOT NULL, forgotten INTEGER NOT NULL, started REAL NOT NULL, ended REAL,
    call TEXT NOT NULL, idempotent INTEGER NOT NULL, handling TEXT NOT NULL, element TEXT, outcome TEXT,
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,1,'figures','figures',1,'succeeded',0,1.79853830460096955298e+09,1.7985383046057357788e+09,'["set",[["day","1970-08-23"],["doubled","99"],["highest","9"],["image","py3.2"],["version",3.2]],[],""]',1,'',NULL,'{"outputs":[["highest","9"],["doubled","99"],["day","1970-08-23"],["image","py3.2"],["version",3.2]]}');
INSERT INTO "attempts" VALUES(1,2,'cheap','cheap',1,'succeeded',0,1.7985383046062626838e+09,1.7985383046069550514e+09,'["log",[["message","9"]],[],""]',1,'',NULL,'{"outputs":[]}');
INSERT INTO "attempts" VALUES(1,3,'review','review',1,'waiting',0,1.79853830460715413087e+09,1.79853830460740017884e+09,'["approval",[["message","Pay 9 on 1970-08-23?"]],[],""]',1,'',NULL,'{"deadline":null}');
CREATE TABLE batched (
    number INTEGER PRIMARY KEY, file TEXT NOT NULL, origin TEXT NOT NULL, key TEXT NOT NULL, time REAL NOT NULL,
    event TEXT NOT NULL
);
CREATE TABLE blobs (run INTEGER NOT NULL, digest TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (run, digest));
CREATE TABLE cache (key TEXT PRIMARY KEY, stored REAL NOT NULL, outputs TEXT NOT NULL);
CREATE TABLE notes (
    run INTEGER NOT NULL, path TEXT NOT NULL, step TEXT NOT NULL, attempt INTEGER NOT NULL, time REAL NOT NULL,
    kind TEXT NOT NULL, data TEXT NOT NULL
);
INSERT INTO "notes" VALUES(1,'cheap','cheap',1,1.79853830460676074026e+09,'log','{"message":"9"}');
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, file TEXT NOT NULL,
    status TEXT NOT NULL, holder TEXT, origin TEXT NOT NULL, started REAL NOT NULL, ended REAL, deadline REAL,
    plan TEXT NOT NULL, summary TEXT
);
INSERT INTO "runs" VALUES(1,'9a6b2b756338','flow','flow.yaml','waiting',NULL,'',1.79853830455499124523e+09,NULL,NULL,'{"directory":".","tasks":[],"sources":[["flow.yaml","variables: {prices: [\"9\", \"120\", \"35\"], python: 3.20}\nsteps:\n  - id: figures\n    module: set\n    inputs:\n      highest: ${max(prices)}\n      doubled: ${prices[0] * 2}\n      day: ${format_date(20250703)}\n      image: py${python}\n      version: ${python}\n  - {id: cheap, if: \"prices[0] != 9\", module: log, inputs: {message: \"${highest}\"}}\n  - {id: review, module: approval, inputs: {message: \"Pay ${highest} on ${day}?\"}}\noutputs:\n  all: ${[max(prices), doubled, day, image, steps.cheap.status]}\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:58:24+00:00","url":null}','{"outputs":[],"variables":[["prices",["9","120","35"]],["python",3.2],["highest","9"],["doubled","99"],["day","1970-08-23"],["image","py3.2"],["version",3.2]],"error":null,"last_error_message":null,"waiting":[["review","review","Pay 9 on 1970-08-23?"]],"usage":null,"seconds":0.04886619000012615}');
CREATE TABLE seen (digest BLOB PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE steps (
    run INTEGER NOT NULL, position INTEGER NOT NULL, step TEXT NOT NULL, path TEXT NOT NULL, started REAL NOT NULL,
    status TEXT NOT NULL, attempts INTEGER NOT NULL, seconds REAL NOT NULL, edges TEXT NOT NULL, details TEXT,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
INSERT INTO "steps" VALUES(1,0,'figures','figures',1.7985383045658485889e+09,'succeeded',1,4.00249958038330078125e-02,'success cheap',NULL);
INSERT INTO "steps" VALUES(1,1,'cheap','cheap',1.79853830460611748692e+09,'succeeded',1,8.6879730224609375e-04,'success review',NULL);
INSERT INTO "steps" VALUES(1,2,'review','review',1.79853830460705375673e+09,'waiting',1,3.745555877685546875e-04,'',NULL);
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_file ON runs (file, number);
CREATE INDEX runs_by_file_and_status ON runs (file, status, number);
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX notes_by_run ON notes (run);
CREATE INDEX seen_by_time ON seen (time);
CREATE INDEX batched_by_key ON batched (file, origin, key, time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
