// A variable's terms, to drag or to move with the arrow keys, beside the output that follows them.
// Every x is a part of the range. The server does all the sums: it hears how far a handle has come, and answers with `show`.
const [LEFT, RIGHT, TOP, BOTTOM, MARGIN] = [44, 14, 24, 36, 0.03];

function ticks(low, high, room) {
  const rough = (high - low) / Math.max(3, room);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit >= rough);
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count || 0 }, (_, at) => +((first + at) * step).toPrecision(12));
}

const Axes = {
  props: ["panel", "title"],
  template: `
    <g class="axes">
      <g v-for="tick in panel.xTicks">
        <line :x1="tick.at" :x2="tick.at" :y1="panel.top" :y2="panel.bottom" />
        <text :x="tick.at" :y="panel.bottom + 15" text-anchor="middle">{{ tick.text }}</text>
      </g>
      <g v-for="tick in panel.yTicks">
        <line :x1="panel.left" :x2="panel.right" :y1="tick.at" :y2="tick.at" />
        <text :x="panel.left - 6" :y="tick.at + 4" text-anchor="end">{{ tick.text }}</text>
      </g>
      <text :x="(panel.left + panel.right) / 2" :y="panel.bottom + 31" text-anchor="middle">{{ title }}</text>
    </g>`,
};

export default {
  components: { Axes },
  template: `
    <div><svg :width="width" :height="height" @pointermove="pointerMoved" @pointerup="release" @pointercancel="release">
      <template v-if="view.terms.length">
        <Axes :panel="plot" :title="view.name" />
        <path v-for="old in view.before" :d="plot.path(raised(old))" :stroke="old.colour" class="before" />
        <line v-if="view.value != null" class="value" :x1="plot.x(view.value)" :x2="plot.x(view.value)" :y1="plot.top" :y2="plot.bottom" />
        <g v-for="term in view.terms" :key="term.at" :stroke="term.colour" :class="{ chosen: term.at == chosen }">
          <path v-if="term.lower" :d="plot.band(term)" :color="term.colour" class="band" />
          <path :d="plot.path(raised(term))" class="curve" />
          <path
            v-if="term.handles.length" :d="plot.path(raised(term))" class="grip" tabindex="0" role="slider"
            :aria-label="'Move ' + term.name" :aria-valuenow="real(term.peak)"
            @pointerdown="grab($event, term)" @focus="chosen = term.at" @keydown="key($event, term)"
            @keyup="settle" @blur="release"
          />
          <text v-if="named.has(term)" :x="plot.x(term.peak)" :y="plot.top - 9" :fill="term.colour" class="label" @pointerdown="grab($event, term)">{{ term.label }}</text>
        </g>
        <circle
          v-for="handle in chosenTerm?.handles" :key="chosen + handle.name" r="6" class="handle" tabindex="0" role="slider"
          :cx="plot.x(inSight(handle.x))" :cy="plot.y(handle.y)" :stroke="chosenTerm.colour"
          :aria-label="handle.name + ' of ' + chosenTerm.name" :aria-valuenow="real(handle.x)"
          @pointerdown="grab($event, chosenTerm, handle)" @keydown="key($event, chosenTerm, handle)"
          @keyup="settle" @blur="release"
        ><title>{{ handle.name }}</title></circle>
      </template>
      <g v-if="view.effect" class="effect">
        <Axes :panel="effect" :title="view.effect.along" />
        <path v-for="line in view.effect.others" :d="effect.path(line)" class="other" />
        <path v-if="ghost" :d="effect.path(ghost)" class="before" stroke="#66707d" />
        <path :d="effect.path(view.effect.line)" class="output" />
        <circle v-if="view.effect.point" r="4" :cx="effect.x(view.effect.point[0])" :cy="effect.y(view.effect.point[1])" />
        <text :x="effect.right" :y="effect.top - 9" text-anchor="end" class="reading">{{ view.effect.reading }}</text>
      </g>
    </svg></div>`,
  props: { first: Object },
  data() {
    return { view: Vue.markRaw(Vue.toRaw(this.first)), width: 800, height: 200, chosen: this.first.chosen, ghost: null };
  },
  mounted() {
    this.watcher = new ResizeObserver(([{ contentRect }]) => ([this.width, this.height] = [contentRect.width, contentRect.height]));
    this.watcher.observe(this.$el);
    this.moves = 0;
  },
  unmounted() {
    this.watcher.disconnect();
  },
  computed: {
    split() {
      return this.width * (!this.view.terms.length ? 0 : this.view.effect ? 0.64 : 1);
    },
    plot() {
      return this.panel(0, this.split, this.view.range, [0, 1], MARGIN);
    },
    effect() {
      return this.panel(this.split + 8, this.width, this.view.effect.range, this.view.effect.heights, 0);
    },
    // The terms whose names have room, the chosen one first.
    named() {
      const reach = (term) => 3.4 * term.label.length + 2;
      const clash = (a, b) => Math.abs(a.peak - b.peak) * this.plot.scale < reach(a) + reach(b);
      const found = [];
      for (const term of [this.chosenTerm, ...this.view.terms])
        if (term && !found.some((other) => clash(term, other))) found.push(term);
      return new Set(found);
    },
    chosenTerm() {
      return this.view.terms.find((term) => term.at == this.chosen);
    },
  },
  methods: {
    panel(start, end, [low, high], [floor, ceiling], margin) {
      const [left, right, top, bottom] = [start + LEFT, end - RIGHT, TOP, this.height - BOTTOM];
      const scale = (right - left) / (1 + 2 * margin);
      const x = (part) => left + (part + margin) * scale;
      const y = (value) => bottom - ((value - floor) / (ceiling - floor)) * (bottom - top);
      const points = (xs, ys) => xs.map((each, at) => (ys[at] == null ? null : `${x(each).toFixed(1)} ${y(ys[at]).toFixed(1)}`));
      const joined = (all) => all.map((point, at) => (point ? (all[at - 1] ? "L" : "M") + point : "")).join("");
      return {
        ...{ left, right, top, bottom, scale, x, y },
        path: (line) => joined(points(line.x, line.y)),
        band: (term) => joined([...points(term.x, term.y), ...points(term.x, term.lower).reverse()]),
        xTicks: ticks(low, high, (right - left) / 70).map((text) => ({ text, at: x((text - low) / (high - low)) })),
        yTicks: ticks(floor, ceiling, (bottom - top) / 30).map((text) => ({ text, at: y(text) })),
      };
    },
    // Where a term is 0, it lies on the others, and a grip there would take the wrong one.
    raised: ({ x, y }) => ({ x, y: y.map((each, at) => (each || y[at - 1] || y[at + 1] ? each : null)) }),
    inSight: (part) => Math.min(Math.max(part, -MARGIN), 1 + MARGIN),
    real(part) {
      const [low, high] = this.view.range;
      return +(low + part * (high - low)).toPrecision(7);
    },
    begin(term, handle, more) {
      this.chosen = term.at;
      this.ghost = this.view.effect?.line;
      this.move = { id: ++this.moves, term: term.at, parameter: handle?.parameter ?? null, by: 0, ...more };
    },
    grab(event, term, handle) {
      if (!term.handles.length) return;
      event.preventDefault();
      (handle ? event.target : event.target.parentNode.querySelector(".grip")).focus();
      event.target.ownerSVGElement.setPointerCapture(event.pointerId);
      // A handle that lies out of sight waits at the edge, and comes from there.
      this.begin(term, handle, { from: event.clientX, lead: handle ? this.inSight(handle.x) - handle.x : 0 });
    },
    pointerMoved(event) {
      if (this.move?.from == null || (!this.move.started && Math.abs(event.clientX - this.move.from) < 3)) return;
      this.move.started = true;
      this.go(this.move.lead + (event.clientX - this.move.from) / this.plot.scale);
    },
    key(event, term, handle) {
      const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 }[event.key];
      if (event.key == "Enter" && !handle) this.$el.querySelector(".handle").focus();
      if (!steps) return;
      event.preventDefault();
      if (!this.move) this.begin(term, handle, {});
      this.go(this.move.by + steps * this.view.step * (event.shiftKey ? 10 : 1));
    },
    // One message is under way at a time, so that a large system skips positions and does not fall behind.
    go(by) {
      this.move.by = by;
      this.unsent = this.move;
      if (!this.waiting) this.send();
    },
    send() {
      if (!this.unsent) return;
      this.$emit("move", { ...this.unsent });
      [this.unsent, this.waiting, this.unsettled] = [null, true, true];
    },
    settle() {
      this.send();
      if (this.unsettled) this.$emit("settle");
      this.unsettled = false;
    },
    release() {
      this.settle();
      this.move = null;
    },
    show(view) {
      [this.view, this.waiting] = [Vue.markRaw(view), false];
      this.send();
    },
  },
};
