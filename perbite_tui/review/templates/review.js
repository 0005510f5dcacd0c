// The meal in view, the keys, and the requests. Users' text is only ever set as text.
const byId = (id) => document.getElementById(id);
const buttons = [...document.querySelectorAll("[data-action]")];
const seat = (sessionStorage.seat ??= crypto.randomUUID());
const TOOLS = { add: [true, false], remove: [false, false], brush: [true, true], erase: [false, true] };
let meal = null, food = null, tool = null, isPlain = false, upcoming = null, pending = Promise.resolve();
const passed = new Set(), visited = [], decided = [];

async function post(path, body) {
  const response = await fetch(path + location.search, { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  if (!response || response.status === 403) throw new Error("PerBite does not answer, so nothing was saved. Start `perbite review` again, and open its new address.");
  const answer = await response.json().catch(() => ({ error: "PerBite itself failed. Report what its terminal shows." }));
  if (!response.ok) throw new Error(answer.error);
  if (answer.meal) answer.meal.prepared = await Promise.all(answer.meal.pictures.map((one) => prepare(one, answer.meal.foods)));
  return answer;
}

const fetchNext = () => post("meal", { seat, passed: [...passed, ...(meal ? [meal.item] : [])] });

function count({ reviewed, meals, is_running }) {
  Object.assign(byId("progress"), { max: meals || 1, value: reviewed });
  byId("count").textContent = `${reviewed.toLocaleString()} of ${meals.toLocaleString()} reviewed`;
  const ending = meals > reviewed ? `That was the last meal. You passed over ${meals - reviewed}.` : "Every measured meal has been reviewed.";
  byId("end-text").textContent = ending + (is_running ? " The run is still going." : "");
}

function show(answer) {
  const isOther = answer.meal?.item !== meal?.item;
  if (isOther && meal) visited.push(meal.item);
  meal = answer.meal;
  if (isOther || !meal?.foods.some((one) => one.food === food)) food = null;
  count(answer);
  byId("meal").hidden = !meal;
  byId("end").hidden = Boolean(meal);
  history.replaceState(null, "", location.search + (meal ? `#${encodeURIComponent(meal.item)}` : ""));
  if (isOther) upcoming = meal && fetchNext().catch(() => null);
  if (meal) draw();
}

// Two significant figures, which is as much as is known.
const rounded = (value, unit) => value === null ? "" : `${(value < 10 ? Math.round(value) : Number(value.toPrecision(2))).toLocaleString()} ${unit}`;
const sum = (values) => (values.includes(null) || !values.length ? null : values.reduce((a, b) => a + b));

function draw() {
  byId("item").textContent = meal.item;
  byId("status").textContent = meal.review_status ?? "";
  byId("labels").textContent = Object.entries(meal.labels).map((pair) => pair.join(" ")).join(" · ");
  byId("unknown").textContent = meal.intake.missing === "single_state" ? "" : meal.intake.missing_reason?.replace(/ See .*/, "") ?? "";
  byId("target").textContent = food ?? "the whole meal";
  for (const list of ["reasons", "decisions"]) byId(list).replaceChildren(...meal[list].map((text) => make("li", {}, text)));
  const total = (column) => sum(meal.foods.map((one) => one[column]));
  const whole = { ...meal.intake, food: null, before_ml: total("before_ml"), after_ml: total("after_ml") };
  const isNew = food !== null && !meal.foods.some((one) => one.food === food);
  const fresh = { food, before_ml: null, after_ml: null, consumed_share: null, consumed_g: null, served_g: null, wasted_g: null };
  byId("foods").replaceChildren(...[whole, ...meal.foods, ...(isNew ? [fresh] : [])].map(foodRow));
  byId("pictures").replaceChildren(...meal.pictures.map(figure));
  byId("pictures").className = tool ? "drawing" : "";
  const isPair = meal.pictures.length === 2;
  const isOff = { rename: !food, inedible: !food, swap: !isPair, untouched: !isPair, share_eaten: !isPair, back: !visited.length };
  for (const button of buttons) {
    const { action } = button.dataset;
    button.disabled = Boolean(isOff[action]);
    button.hidden = action === "same_meal" && !meal.is_parted;
    if (action in TOOLS || action === "hide") button.ariaPressed = action === tool || (action === "hide" && isPlain);
  }
}

function foodRow(one, place) {
  const key = make("kbd", {}, place < 10 ? place : "");
  if (place) key.style.background = colourOf(place - 1);
  const why = place && one.missing && one.missing !== "single_state" ? one.missing.replaceAll("_", " ") : "";
  const eaten = one.consumed_share === null ? why : `${Math.round(100 * one.consumed_share)}%`;
  const cell = (text, grams) => make("td", {}, text, make("small", {}, rounded(grams, "g")));
  const row = make("tr", { ariaSelected: one.food === food, onclick: () => act(() => choose(one.food)) });
  row.append(make("td", {}, key, " ", one.food ?? "Whole meal"), cell(rounded(one.before_ml, "ml"), one.served_g), cell(rounded(one.after_ml, "ml"), one.wasted_g), cell(eaten, one.consumed_g));
  return row;
}

function figure({ state, error }, place) {
  const prepared = meal.prepared[place];
  const brush = () => (tool ? Number(byId("radius").value) * TOOLS[tool][1] : null);
  const outline = (points) => act(() => {
    const only = meal.foods.length === 1 ? meal.foods[0].food : null;
    return decide("outline", { state, points, adds: TOOLS[tool][0], radius: brush(), food: food ?? only });
  });
  const title = meal.pictures.length === 2 && isNaN(state) ? ["Before", "After"][place] : state;
  const picture = prepared ? drawable(isPlain ? prepared.photo : prepared.marked, brush, outline) : make("p", {}, "There is no photo.");
  return make("figure", {}, make("figcaption", {}, title), picture, make("p", { className: "error" }, error ?? ""));
}

function choose(name) {
  food = name;
  draw();
}

function ask(question, { isName = false, offersExample = false } = {}) {
  byId("question").textContent = question;
  byId("answer").value = byId("dialog").returnValue = "";
  byId("answer").setAttribute("list", isName ? "names" : "");
  byId("example").hidden = !offersExample;
  byId("example").control.checked = false;
  byId("dialog").showModal();
  return new Promise((resolve) => {
    byId("dialog").onclose = () => {
      document.activeElement.blur();
      resolve(byId("dialog").returnValue ? byId("answer").value.trim() : null);
    };
  });
}

const send = (decision, more) => post("decide", { item: meal.item, seen: meal.seen, reviewer: byId("reviewer").value, decision, food, ...more });

async function decide(decision, more = {}) {
  const answer = await send(decision, more);
  decided.push(meal.item);
  show(answer);
}

async function next() {
  passed.add(meal.item);
  const ready = await upcoming;
  show(ready?.meal ? { ...ready, reviewed: byId("progress").value } : await fetchNext());
}

const ACTIONS = {
  next,
  async accept() {
    if (food) return decide("accept");
    // The next meal does not wait for the disk. If saving fails, this one comes back.
    const { item } = meal, current = { meal, reviewed: byId("progress").value, meals: byId("progress").max };
    const [saved] = await Promise.allSettled([send("accept", { is_leaving: true }), next()]);
    if (saved.reason) {
      passed.delete(item);
      show(current);
      throw saved.reason;
    }
    decided.push(item);
    return count(saved.value);
  },
  async share_eaten() {
    const typed = await ask(`How much of ${food ?? "the meal"} was eaten, in percent?`);
    if (typed) await decide("share_eaten", { share: Number(typed.replace(",", ".").replace(/\s*%$/, "")) / 100 });
  },
  async exclude() {
    const note = await ask(`Why is ${food ?? "this meal"} to be excluded?`);
    if (note) await decide("exclude", { note });
  },
  async rename() {
    const name = await ask(`What is ${food}? Another food's name joins the two.`, { isName: true, offersExample: true });
    if (name) await decide("rename", { name, is_example: byId("example").control.checked });
  },
  async new() {
    const name = await ask("What food was missed? Then click on it in each photo.", { isName: true });
    if (name) [food, tool] = [name, "add"];
    draw();
  },
  // After `accept` has moved on, it is the meal before whose decision is meant.
  async undo() {
    const item = meal?.decisions.length ? meal.item : decided.at(-1) ?? meal?.item;
    if (item === undefined) return;
    const answer = await post("decide", { item, decision: "undo", reviewer: byId("reviewer").value, seen: item === meal?.item ? meal.seen : null });
    if (decided.at(-1) === item) decided.pop();
    passed.delete(item);
    show(answer);
  },
  async back() {
    const item = visited.pop(), earlier = visited.length;
    show(await post("meal", { item }));
    visited.length = earlier;
  },
  async again() {
    passed.clear();
    show(await fetchNext());
  },
  hide() {
    isPlain = !isPlain;
    draw();
  },
};

// One at a time and in order, so that a quick second key acts on the meal that it was meant for.
function act(work) {
  pending = pending.then(async () => {
    byId("message").textContent = "";
    document.body.ariaBusy = true;
    try {
      await work();
    } catch (error) {
      byId("message").textContent = error.message;
      if (meal) await post("meal", { item: meal.item }).then((answer) => { const kept = food; show(answer); choose(kept); }, draw);
    }
    document.body.ariaBusy = false;
  });
}

function perform({ dataset: { action } }) {
  act(() => {
    if (!meal && action !== "undo" && action !== "again") return null;
    if (action in ACTIONS) return ACTIONS[action]();
    if (!(action in TOOLS)) return decide(action, action === "swap" || action === "same_meal" ? { food: null } : {});
    tool = tool === action ? null : action;
    return draw();
  });
}

for (const button of buttons) button.onclick = () => perform(button);
document.onkeydown = (event) => {
  const isTyping = event.target.matches("input:not([type=range])") || byId("dialog").open;
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = buttons.find((one) => one.dataset.key === event.key.toLowerCase());
  const place = "0123456789".indexOf(event.key);
  if (button && !button.hidden) perform(button);
  else if (meal && place >= 0) act(() => choose(meal.foods[place - 1]?.food ?? null));
  else return;
  event.preventDefault();
};
byId("reviewer").value = localStorage.reviewer ?? byId("reviewer").value;
byId("reviewer").onchange = ({ target }) => {
  localStorage.reviewer = target.value;
  target.blur();
};
byId("find").onchange = ({ target }) => {
  const item = target.value.trim();
  target.value = "";
  target.blur();
  if (item) act(async () => show(await post("meal", { item })));
};
act(async () => show(await post("meal", { item: decodeURIComponent(location.hash.slice(1)), seat }).catch(fetchNext)));
