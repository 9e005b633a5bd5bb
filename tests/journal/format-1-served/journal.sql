-- The runs, cache, keys and batches of this folder, as format 1 stored them. Never edit this: every later release must open it.
PRAGMA page_size = 1024;
PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1952803445;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    run INTEGER NOT NULL, number INTEGER NOT NULL, path TEXT NOT NULL, step TEXT NOT NULL,
    attempt INTEGER NOT NULL, status TEXT NOT NULL, forgotten INTEGER NOT NULL, started REAL NOT NULL, ended REAL,
    call TEXT NOT NULL, idempotent INTEGER NOT NULL, handling TEXT NOT NULL, element TEXT, outcome TEXT,
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,1,'chime','chime',1,'succeeded',0,1.89349920151219558708e+09,1.89349920151289844508e+09,'["act",[["name","chime"]],[],""]',1,'',NULL,'{"outputs":[["name","chime"]]}');
INSERT INTO "attempts" VALUES(2,1,'build','build',1,'succeeded',0,1.89349920156687355045e+09,1.89349920156773281103e+09,'["act",[["name","build"]],[],""]',1,'',NULL,'{"outputs":[["name","build"]]}');
INSERT INTO "attempts" VALUES(2,2,'ship','ship',1,'running',0,1.89349920156838178635e+09,NULL,'["act",[["name","ship"]],[],""]',1,'',NULL,NULL);
INSERT INTO "attempts" VALUES(3,1,'review/draft','review/draft',1,'succeeded',0,1.79853778743077683446e+09,1.79853778743145942689e+09,'["act",[["name","draft"]],[],""]',1,'',NULL,'{"outputs":[["name","draft"]]}');
INSERT INTO "attempts" VALUES(3,2,'review/soon','review/soon',1,'waiting',0,1.79853778743168640132e+09,1.79853778743239164352e+09,'["approval",[],[],""]',1,'',NULL,'{"deadline":1798537788.4316864}');
INSERT INTO "attempts" VALUES(4,1,'review/draft','review/draft',1,'succeeded',0,1.79853778765942072873e+09,1.79853778766000461583e+09,'["act",[["name","draft"]],[],""]',1,'',NULL,'{"outputs":[["name","draft"]]}');
INSERT INTO "attempts" VALUES(4,2,'review/later','review/later',1,'waiting',0,1.79853778766035914422e+09,1.79853778766106677054e+09,'["approval",[],[],""]',1,'',NULL,'{"deadline":4798537787.660359}');
INSERT INTO "attempts" VALUES(5,1,'send[0]','send',1,'succeeded',0,1.79853778800074648857e+09,1.79853778800576758391e+09,'["act",[["name","send-a"]],[],""]',0,'','41d254763c2e9d71c2fb77478ff213bf','{"outputs":[["name","send-a"]]}');
INSERT INTO "attempts" VALUES(5,2,'send[1]','send',1,'succeeded',0,1.79853778800739479062e+09,1.7985377880081532001e+09,'["act",[["name","send-b"]],[],""]',0,'','79184d678d429c0b370953a96338ad47','{"outputs":[["name","send-b"]]}');
INSERT INTO "attempts" VALUES(5,3,'send[2]','send',1,'running',0,1.7985377880137133599e+09,NULL,'["act",[["name","send-c"]],[],""]',0,'','838428322bc5f040e675688697fd6441',NULL);
INSERT INTO "attempts" VALUES(6,1,'built_in','built_in',1,'succeeded',0,1.7985377882386391163e+09,1.79853778824330496786e+09,'["shell",[["script","echo built_in | tee -a acted.txt"]],[],""]',1,'',NULL,'{"outputs":[["stdout","built_in"],["stderr",""],["exit_code",0]]}');
INSERT INTO "attempts" VALUES(6,2,'own','own',1,'succeeded',0,1.79853778824699902529e+09,1798537788.24742,'["act",[["name","own"]],[],""]',1,'',NULL,'{"outputs":[["name","own"]]}');
INSERT INTO "attempts" VALUES(7,1,'sign_in','sign_in',1,'succeeded',0,1.79853778846277070043e+09,1.79853778846337509153e+09,'["sign_in",[["key",{"$tejun":["sealed","secrets.FORMAT_KEY",{}]}]],[],""]',1,'',NULL,'{"outputs":[["header",{"$tejun":["text","Bearer ",["FORMAT_KEY","plain"]]}]]}');
INSERT INTO "attempts" VALUES(7,2,'command','command',1,'succeeded',0,1.79853778846349644663e+09,1798537788.466,'["shell",[["script","echo command >> acted.txt"]],[],""]',1,'',NULL,'{"outputs":[["stdout",""],["stderr",""],["exit_code",0]]}');
INSERT INTO "attempts" VALUES(7,3,'check','check',1,'failed',0,1.79853778846616744989e+09,1.798537788473968029e+09,'["shell",[["script","test -e mended.txt"]],[],""]',1,'',NULL,'{"failure":{"message":"the script exited with code 1","type":"CommandError","step":"","location":"","excerpt":"","traceback":"","bases":["Exception","BaseException"],"retryable":true,"retry_after":null,"harmless":false,"fatal":false,"causes":[]}}');
CREATE TABLE batched (
    number INTEGER PRIMARY KEY, file TEXT NOT NULL, origin TEXT NOT NULL, key TEXT NOT NULL, time REAL NOT NULL,
    event TEXT NOT NULL
);
INSERT INTO "batched" VALUES(1,'chat.yaml','webhook:chat','"ada"',1.89349920154311442375e+09,'{"id": 1, "user": "ada", "text": "\u304a\u306f\u3088\u3046"}');
INSERT INTO "batched" VALUES(2,'chat.yaml','webhook:chat','"bob"',1.89349920154796051976e+09,'{"id": 2, "user": "bob", "text": "hi"}');
INSERT INTO "batched" VALUES(3,'chat.yaml','webhook:chat','"ada"',1.8934992015519685745e+09,'{"id": 3, "user": "ada", "text": "again"}');
CREATE TABLE blobs (run INTEGER NOT NULL, digest TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (run, digest));
CREATE TABLE cache (key TEXT PRIMARY KEY, stored REAL NOT NULL, outputs TEXT NOT NULL);
INSERT INTO "cache" VALUES('d0a07ccf71730dfe566b3d2c789dd661',1.79853778824339604379e+09,'{"stdout":"built_in","stderr":"","exit_code":0}');
INSERT INTO "cache" VALUES('7185ef6e1f234f9a4f4654cab5649080',1.79853778824747014041e+09,'{"name":"own"}');
CREATE TABLE notes (
    run INTEGER NOT NULL, path TEXT NOT NULL, step TEXT NOT NULL, attempt INTEGER NOT NULL, time REAL NOT NULL,
    kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, file TEXT NOT NULL,
    status TEXT NOT NULL, holder TEXT, origin TEXT NOT NULL, started REAL NOT NULL, ended REAL, deadline REAL,
    plan TEXT NOT NULL, summary TEXT
);
INSERT INTO "runs" VALUES(1,'bb9361f45d35','noon','noon.yaml','succeeded',NULL,'cron:0 12 * * *',1.89349920150310373307e+09,1.89349920151318669315e+09,NULL,'{"directory":".","tasks":[],"sources":[["noon.yaml","tasks: [tasks.py]\ntriggers: [{cron: \"0 12 * * *\", timezone: UTC}]\nsteps: [{id: chime, module: act, inputs: {name: chime}}]\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:49:47+00:00","url":"http://127.0.0.1:44441/runs/bb9361f45d35"}','{"outputs":[],"variables":[],"error":null,"last_error_message":null,"waiting":[],"usage":null,"seconds":0.005189518000065618}');
INSERT INTO "runs" VALUES(2,'46db4ed4f301','deploy','deploy.yaml','running','fe761fa326b06db9','webhook:deploy',1.8934992015582432747e+09,NULL,NULL,'{"directory":".","tasks":[],"sources":[["deploy.yaml","tasks: [tasks.py]\ntriggers: [{webhook: deploy, verify: token, secret: \"${secrets.HOOK_SECRET}\", dedupe: \"${event.id}\"}]\nsteps:\n  - {id: build, module: act, inputs: {name: build}}\n  - {id: ship, module: act, inputs: {name: ship}}\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:49:47+00:00","url":"http://127.0.0.1:44441/runs/46db4ed4f301"}',NULL);
INSERT INTO "runs" VALUES(3,'ee3b211546ba','parked','parked.yaml','waiting',NULL,'',1.79853778742366266253e+09,NULL,1.79853778843168640136e+09,'{"directory":".","tasks":[],"sources":[["parked.yaml","tasks: [tasks.py]\ninputs: {seconds: number}\nsteps:\n  - {id: review, workflow: parts/review.yaml, inputs: {seconds: \"${initial_input.seconds}\"}, outputs: {by: by}}\n  - {id: publish, module: act, inputs: {name: publish}}\nfinally: [{id: tidy, module: act, inputs: {name: \"tidy-${run.status}\"}}]\noutputs: {by: \"${by}\"}\n"],["parts/review.yaml","tasks: [../tasks.py]\ninputs: {seconds: number}\nsteps:\n  - {id: draft, module: act, inputs: {name: draft}}\n  - {id: soon, if: initial_input.seconds == 1, module: approval, timeout_seconds: 1, outputs: {by: by}}\n  - {id: later, if: initial_input.seconds > 1, module: approval, timeout_seconds: 3000000000, outputs: {by: by}}\noutputs: {by: \"${by}\"}\n"]],"inputs":[["seconds",1]],"env":[],"started_at":"2026-12-29T09:49:47+00:00","url":null}','{"outputs":[],"variables":[],"error":null,"last_error_message":null,"waiting":[["review/soon","review/soon","Go on?"]],"usage":null,"seconds":0.0070875220000061745}');
INSERT INTO "runs" VALUES(4,'ac2273a93d18','parked','parked.yaml','waiting',NULL,'',1.79853778765171837803e+09,NULL,4.79853778766035938283e+09,'{"directory":".","tasks":[],"sources":[["parked.yaml","tasks: [tasks.py]\ninputs: {seconds: number}\nsteps:\n  - {id: review, workflow: parts/review.yaml, inputs: {seconds: \"${initial_input.seconds}\"}, outputs: {by: by}}\n  - {id: publish, module: act, inputs: {name: publish}}\nfinally: [{id: tidy, module: act, inputs: {name: \"tidy-${run.status}\"}}]\noutputs: {by: \"${by}\"}\n"],["parts/review.yaml","tasks: [../tasks.py]\ninputs: {seconds: number}\nsteps:\n  - {id: draft, module: act, inputs: {name: draft}}\n  - {id: soon, if: initial_input.seconds == 1, module: approval, timeout_seconds: 1, outputs: {by: by}}\n  - {id: later, if: initial_input.seconds > 1, module: approval, timeout_seconds: 3000000000, outputs: {by: by}}\noutputs: {by: \"${by}\"}\n"]],"inputs":[["seconds",3000000000]],"env":[],"started_at":"2026-12-29T09:49:47+00:00","url":null}','{"outputs":[],"variables":[],"error":null,"last_error_message":null,"waiting":[["review/later","review/later","Go on?"]],"usage":null,"seconds":0.006913546999953724}');
INSERT INTO "runs" VALUES(5,'781357d9b79b','killed','killed.yaml','running','523e4735a4652dc8','',1.79853778798787474627e+09,NULL,NULL,'{"directory":".","tasks":[],"sources":[["killed.yaml","tasks: [tasks.py]\nsteps:\n  - {id: send, foreach: [a, b, c, d], idempotent: false, module: act, inputs: {name: \"send-${item}\"}}\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:49:47+00:00","url":null}',NULL);
INSERT INTO "runs" VALUES(6,'59912e13b832','cached','cached.yaml','succeeded',NULL,'',1.79853778822817635531e+09,1.79853778824767684941e+09,NULL,'{"directory":".","tasks":[],"sources":[["cached.yaml","tasks: [tasks.py]\nsteps:\n  - {id: built_in, module: shell, cache: true, inputs: {script: echo built_in | tee -a acted.txt}, outputs: {stdout: said}}\n  - {id: own, module: act, cache: true, inputs: {name: own}, outputs: {name: name}}\noutputs: {said: \"${said}\", name: \"${name}\"}\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:49:48+00:00","url":null}','{"outputs":[["said","built_in"],["name","own"]],"variables":[["said","built_in"],["name","own"]],"error":null,"last_error_message":null,"waiting":[],"usage":null,"seconds":0.01918440599990845}');
INSERT INTO "runs" VALUES(7,'edaa246730eb','failed','failed.yaml','failed',NULL,'',1.79853778845836734766e+09,1.79853778847446227071e+09,NULL,'{"directory":".","tasks":[],"sources":[["failed.yaml","tasks: [tasks.py]\nsteps:\n  - {id: sign_in, module: sign_in, inputs: {key: \"${secrets.FORMAT_KEY}\"}, outputs: {header: header}}\n  - {id: command, module: shell, inputs: {script: echo command >> acted.txt}}\n  - {id: check, module: shell, inputs: {script: test -e mended.txt}}\n  - {id: use, module: act, inputs: {name: \"${header}\"}}\n"]],"inputs":[],"env":[],"started_at":"2026-12-29T09:49:48+00:00","url":null}','{"outputs":[],"variables":[["header",{"$tejun":["text","Bearer ",["FORMAT_KEY","plain"]]}]],"error":{"message":"the script exited with code 1","type":"CommandError","step":"check","location":"failed.yaml:5:5","excerpt":"5 |   - {id: check, module: shell, inputs: {script: test -e mended.txt}}\n  |     ^","traceback":"","bases":["Exception","BaseException"],"retryable":true,"retry_after":null,"harmless":false,"fatal":false,"causes":["check"]},"last_error_message":"the script exited with code 1","waiting":[],"usage":null,"seconds":0.014953332999994018}');
CREATE TABLE seen (digest BLOB PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
INSERT INTO "seen" VALUES(X'A18C4CF6CF5D86301ED2C78A00C6C23A',1.89349920150260424616e+09);
INSERT INTO "seen" VALUES(X'75D0F5137DA1310EF9C427F5CBA66ACD',1.89349920154272913933e+09);
INSERT INTO "seen" VALUES(X'EAE2AF57E35266D2C110790401F36949',1.8934992015474021435e+09);
INSERT INTO "seen" VALUES(X'868B60DB17D31920E732347AA224E6F2',1.8934992015515916347e+09);
INSERT INTO "seen" VALUES(X'7A56FD373CE8378502D11C5F1E7F9086',1.89349920155695319173e+09);
CREATE TABLE steps (
    run INTEGER NOT NULL, position INTEGER NOT NULL, step TEXT NOT NULL, path TEXT NOT NULL, started REAL NOT NULL,
    status TEXT NOT NULL, attempts INTEGER NOT NULL, seconds REAL NOT NULL, edges TEXT NOT NULL, details TEXT,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
INSERT INTO "steps" VALUES(1,0,'chime','chime',1.89349920151203489305e+09,'succeeded',1,9.758472442626953125e-04,'success end',NULL);
INSERT INTO "steps" VALUES(2,0,'build','build',1893499201.56657,'succeeded',1,1.345157623291015625e-03,'success ship',NULL);
INSERT INTO "steps" VALUES(2,1,'ship','ship',1.89349920156809163095e+09,'running',1,0.0,'',NULL);
INSERT INTO "steps" VALUES(3,0,'review','review',1.79853778743050551416e+09,'waiting',0,1.968860626220703125e-03,'',NULL);
INSERT INTO "steps" VALUES(3,1,'review/draft','review/draft',1.79853778743066883088e+09,'succeeded',1,8.39710235595703125e-04,'success soon',NULL);
INSERT INTO "steps" VALUES(3,2,'review/soon','review/soon',1.79853778743162107467e+09,'waiting',1,8.18729400634765625e-04,'',NULL);
INSERT INTO "steps" VALUES(4,0,'review','review',1.79853778765916180607e+09,'waiting',0,2.011775970458984375e-03,'',NULL);
INSERT INTO "steps" VALUES(4,1,'review/draft','review/draft',1.79853778765931653972e+09,'succeeded',1,7.383823394775390625e-04,'success soon',NULL);
INSERT INTO "steps" VALUES(4,2,'review/soon','review/soon',1.79853778766019797323e+09,'skipped',0,1.93119049072265625e-05,'success later',NULL);
INSERT INTO "steps" VALUES(4,3,'review/later','review/later',1.79853778766029500963e+09,'waiting',1,8.480548858642578125e-04,'',NULL);
INSERT INTO "steps" VALUES(5,0,'send','send',1.79853778800055432319e+09,'running',3,0.0,'','{"error":null,"usage":null,"cached":false,"replayed":false,"progress":{"done":2,"failed":0,"total":4}}');
INSERT INTO "steps" VALUES(6,0,'built_in','built_in',1.79853778823178386686e+09,'succeeded',1,1.17557048797607421875e-02,'success own',NULL);
INSERT INTO "steps" VALUES(6,1,'own','own',1.79853778824358987806e+09,'succeeded',1,0.00395965576171875,'success end',NULL);
INSERT INTO "steps" VALUES(7,0,'sign_in','sign_in',1.79853778846260881421e+09,'succeeded',1,0.000797271728515625,'success command',NULL);
INSERT INTO "steps" VALUES(7,1,'command','command',1.79853778846344137185e+09,'succeeded',1,2.600193023681640625e-03,'success check',NULL);
INSERT INTO "steps" VALUES(7,2,'check','check',1.79853778846611118318e+09,'failed',1,8.1882476806640625e-03,'failure end','{"error":{"message":"the script exited with code 1","type":"CommandError","step":"check","location":"failed.yaml:5:5","excerpt":"5 |   - {id: check, module: shell, inputs: {script: test -e mended.txt}}\n  |     ^","traceback":"","bases":["Exception","BaseException"],"retryable":true,"retry_after":null,"harmless":false,"fatal":false,"causes":["check"]},"usage":null,"cached":false,"replayed":false,"progress":null}');
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_file ON runs (file, number);
CREATE INDEX runs_by_file_and_status ON runs (file, status, number);
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX notes_by_run ON notes (run);
CREATE INDEX seen_by_time ON seen (time);
CREATE INDEX batched_by_key ON batched (file, origin, key, time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',7);
COMMIT;
