// A state's photo with each food in its colour, and the strokes that are made on it.
const COLOURS = ["#ff3cc8", "#46e632", "#ffe100", "#3cc8ff", "#ff6e32", "#b496ff", "#00e6b4", "#ffffff"];
const colourOf = (place) => COLOURS[place % COLOURS.length];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

async function fetchPicture(path) {
  const address = `file/${path.split("/").map(encodeURIComponent).join("/")}${location.search}`;
  const picture = make("img", { src: address });
  return picture.decode().then(() => picture, () => null);
}

// Masks are white on black, so their brightness becomes their opacity.
function silhouette(mask, colour) {
  const canvas = make("canvas", { width: mask.width, height: mask.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(mask, 0, 0);
  const image = context.getImageData(0, 0, mask.width, mask.height);
  for (let at = 0; at < image.data.length; at += 4) image.data[at + 3] = image.data[at];
  context.putImageData(image, 0, 0);
  context.globalCompositeOperation = "source-in";
  context.fillStyle = colour;
  context.fillRect(0, 0, mask.width, mask.height);
  return canvas;
}

function drawOutlined(context, shape) {
  const { width, height } = context.canvas;
  const edge = make("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  const step = Math.round(width / 300);
  for (const [x, y] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) edge.drawImage(shape, x * step, y * step, width, height);
  edge.globalCompositeOperation = "destination-out";
  edge.globalAlpha = 0.85;
  edge.drawImage(shape, 0, 0, width, height);
  context.drawImage(edge.canvas, 0, 0);
}

// The photo as it is, and with its foods marked. Null if the run has no photo.
async function prepare(picture, foods) {
  if (!picture.photo_path) return null;
  const paths = [picture.photo_path, ...picture.masks.map(([, path]) => path)];
  const [photo, ...masks] = await Promise.all(paths.map(fetchPicture));
  if (!photo) return null;
  const marked = make("canvas", { width: photo.width, height: photo.height });
  const context = marked.getContext("2d", { willReadFrequently: true });
  context.drawImage(photo, 0, 0);
  picture.masks.forEach(([food], place) => {
    const colour = colourOf(Math.max(foods.findIndex((one) => one.food === food), 0));
    if (masks[place]) drawOutlined(context, silhouette(masks[place], colour));
  });
  return { photo, marked };
}

// `brush` gives the radius as a share of the width: 0 for a click, and null with no tool.
function drawable(source, brush, finished) {
  const canvas = make("canvas", { width: source.width, height: source.height });
  const context = canvas.getContext("2d");
  context.drawImage(source, 0, 0);
  let points = null;
  const extend = (event) => {
    const box = canvas.getBoundingClientRect();
    const within = (value) => Math.min(Math.max(value, 0), 1);
    points.push([within((event.clientX - box.left) / box.width), within((event.clientY - box.top) / box.height)]);
    Object.assign(context, { lineWidth: Math.max(2 * brush() * canvas.width, 10), lineCap: "round", strokeStyle: "#fff6" });
    context.beginPath();
    for (const [x, y] of [points.at(-2) ?? points.at(-1), points.at(-1)]) context.lineTo(x * canvas.width, y * canvas.height);
    context.stroke();
  };
  canvas.onpointerdown = (event) => {
    if (brush() === null || event.button) return;
    canvas.setPointerCapture(event.pointerId);
    points = [];
    extend(event);
  };
  canvas.onpointermove = (event) => points && brush() && extend(event);
  canvas.onpointerup = () => {
    if (points) finished(points);
    points = null;
  };
  return canvas;
}
