// Rule text, with each mistake under its line. The server hears the whole text after a pause, and never writes back.
import * as CM from "nicegui-codemirror";

const PAUSE = 150; // milliseconds
const PIECE = 100_000; // characters in a message, which may hold 1 MB

const setMarks = CM.StateEffect.define();
const marks = CM.StateField.define({
  create: () => CM.Decoration.none,
  update: (old, change) => change.effects.find((each) => each.is(setMarks))?.value ?? old.map(change.changes),
  provide: (field) => CM.EditorView.decorations.from(field),
});

export default {
  template: "<div></div>",
  props: { text: String, mistakes: Object },
  mounted() {
    this.lock = new CM.Compartment();
    this.version = 0;
    const changed = (update) => {
      if (!update.docChanged) return;
      const isPaste = update.transactions.some((each) => each.isUserEvent("input.paste"));
      const line = isPaste ? null : update.state.doc.lineAt(update.state.selection.main.head).number;
      // A paste, and what was typed on the line before, are steps of their own and do not wait for the pause.
      if (line != this.line) this.send();
      [this.line, this.unsent] = [line, update.state.doc];
      this.version++;
      clearTimeout(this.timer);
      this.timer = setTimeout(this.send, PAUSE);
      if (isPaste) this.send();
    };
    this.editor = new CM.EditorView({
      doc: this.text,
      parent: this.$el,
      extensions: [
        CM.basicSetup,
        CM.EditorState.languageData.of(() => [{ closeBrackets: { brackets: [] } }]),
        CM.EditorView.lineWrapping,
        CM.EditorView.contentAttributes.of({ "aria-label": "Rules as text" }),
        CM.EditorView.updateListener.of(changed),
        CM.EditorView.domEventHandlers({ blur: () => void this.send() }),
        this.lock.of([]),
        marks,
      ],
    });
    this.mark(0, this.mistakes);
    const [first] = Object.keys(this.mistakes);
    if (first) this.editor.dispatch({ effects: CM.EditorView.scrollIntoView(this.editor.state.doc.line(+first).from) });
    addEventListener("beforeunload", this.send);
    addEventListener("keydown", this.search);
  },
  beforeUnmount() {
    removeEventListener("beforeunload", this.send);
    removeEventListener("keydown", this.search);
    this.editor.destroy();
  },
  methods: {
    // Only the lines in sight are on the page, so the browser's own search would miss the others.
    search(event) {
      if (event.key != "f" || !(event.ctrlKey || event.metaKey) || event.defaultPrevented) return;
      if (CM.runScopeHandlers(this.editor, event, "editor")) event.preventDefault();
    },
    send() {
      if (!this.unsent) return;
      const letters = Array.from(this.unsent.toString());
      this.unsent = null;
      for (let start = 0; start == 0 || start < letters.length; start += PIECE) {
        const piece = letters.slice(start, start + PIECE).join("");
        this.$emit("typed", { piece, last: start + PIECE >= letters.length, line: this.line, version: this.version });
      }
    },
    mark(version, mistakes) {
      if (version != this.version) return;
      const lines = Object.entries(mistakes).map(([line, cause]) =>
        CM.Decoration.line({ class: "faulty", attributes: { "data-cause": cause } }).range(
          this.editor.state.doc.line(+line).from,
        ),
      );
      this.editor.dispatch({ effects: setMarks.of(CM.Decoration.set(lines, true)) });
    },
    append(line) {
      const { doc } = this.editor.state;
      const insert = (doc.line(doc.lines).length ? "\n" : "") + line;
      const selection = { anchor: doc.length + insert.length };
      this.editor.dispatch({ changes: { from: doc.length, insert }, selection, scrollIntoView: true });
      this.send();
    },
    setLocked(locked) {
      this.editor.dispatch({ effects: this.lock.reconfigure(CM.EditorState.readOnly.of(locked)) });
    },
  },
};
