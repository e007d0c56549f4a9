//! A copy of Perfetto's UI on loopback, whose page tells the test what it shows.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{env, fs, thread};

/// Reports the titles of the rows and the number of loops, or the text of an error dialog.
const PROBE: &str = r#"
const report = (what) => fetch('/report', {headers: {'X-Report': JSON.stringify(what)}});
const timer = setInterval(async () => {
  const dialog = document.querySelector('.pf-modal-dialog');
  const trace = window.app?.isLoadingTrace ? undefined : window.app?.trace;
  if (!dialog && !trace) return;
  clearInterval(timer);
  if (dialog) return report({error: encodeURI(dialog.innerText)});
  const loops = await trace.engine.query("select count() as n from slice where category = 'omp.work'");
  const rows = trace.workspace.flatTracksOrdered.filter((row) => !row.headless);
  report({loops: loops.firstRow({n: 0}).n, rows: rows.map((row) => row.name)});
}, 100);
"#;

pub struct Site {
    pub address: String,
    pub reports: Receiver<String>,
}

impl Site {
    /// Serves the UI that `scripts/perfetto-sql` has fetched, until the tests end.
    pub fn start() -> Self {
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
        let ui = cache.join("otrace-tools/perfetto-ui-v52");
        assert!(ui.is_dir(), "no viewer in {}", ui.display());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (report, reports) = mpsc::channel();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (ui, report) = (ui.clone(), report.clone());
                thread::spawn(move || answer(&client, &ui, &report));
            }
        });
        Self { address, reports }
    }
}

fn answer(mut client: &TcpStream, ui: &Path, report: &Sender<String>) -> Option<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    if let Some(found) = request.iter().find_map(|line| line.strip_prefix("X-Report: ")) {
        report.send(found.into()).ok()?;
    }
    let path = request.first()?.split([' ', '?']).nth(1)?;
    let (kind, body) = match path {
        "/" => {
            let page = fs::read_to_string(ui.join("index.html")).unwrap();
            ("text/html", format!("{page}<script>{PROBE}</script>").into())
        }
        _ if path.contains("..") => return None,
        _ => {
            let kinds =
                [("js", "text/javascript"), ("css", "text/css"), ("wasm", "application/wasm")];
            let kind = kinds.into_iter().find(|(ending, _)| path.ends_with(ending));
            (kind.map_or("text/plain", |kind| kind.1), fs::read(ui.join(&path[1..])).ok()?)
        }
    };
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n");
    client.write_all(&[head.into_bytes(), body].concat()).ok()
}
