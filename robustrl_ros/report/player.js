// Plays playback.json: the failed episode beside its twin, and a cursor over their traces.
{
  const played = JSON.parse(document.getElementById("played").textContent), player = document.getElementById("player");
  const [button, scrubber, clock] = ["button", "input", "output"].map(tag => player.querySelector(tag));
  const COLOURS = ["#2563b0", "#c0392b", "#1f7a4d"], LAST = played.steps - 1, PAUSE = 1.2; // s at the end
  const FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
  const camera = { azimuth: played.view?.follows === null ? -0.45 : 0.35, elevation: 0.25 };
  let step = 0, playing = false, since = 0;

  const pen = canvas => {
    const { clientWidth: width, clientHeight: height } = canvas, context = canvas.getContext("2d");
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.lineJoin = context.lineCap = "round";
    return { context, width, height };
  };
  const path = (context, points) => {
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
  };
  const turn = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  const hull = points => {
    const half = ordered => ordered.reduce((kept, point) => {
      while (kept.length > 1 && turn(kept.at(-2), kept.at(-1), point) <= 0) kept.pop();
      return [...kept, point];
    }, []);
    const ordered = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    return [...half(ordered), ...half(ordered.reverse())];
  };
  const place = ([px, py, pz, w, x, y, z], [a, b, c]) => {
    const [i, j, k] = [2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)];
    return [px + a + w * i + y * k - z * j, py + b + w * j + z * i - x * k, pz + c + w * k + x * j - y * i];
  };
  const shade = (colour, light) => `rgb(${colour.map(level => 30 + 0.85 * light * level)})`;

  const scenes = [...player.querySelectorAll("canvas[data-take]")].map(canvas => {
    const take = played[canvas.dataset.take];
    const poses = new Float32Array(Uint8Array.from(atob(take.poses), letter => letter.charCodeAt(0)).buffer);
    canvas.addEventListener("pointermove", event => {
      if (!event.buttons) return;
      camera.azimuth -= event.movementX / 100;
      camera.elevation = Math.min(Math.max(camera.elevation + event.movementY / 200, 0.02), 1.4);
      draw();
    });
    return { canvas, poses, shapes: take.shapes, frames: poses.length / 7 / played.bodies };
  });

  function drawScene({ canvas, poses, shapes, frames }) {
    const { context, width, height } = pen(canvas), { view } = played;
    const frame = Math.min(step === LAST ? Infinity : Math.round(step / played.every), frames - 1);
    const pose = (body, at = frame) => poses.subarray(7 * (at * played.bodies + body)).subarray(0, 7);
    const centre = [...view.centre], scale = Math.min(1.25 * width, height) / view.span;
    if (view.follows !== null) {
      const [x, y, z] = pose(view.follows), risen = z - pose(view.follows, 0)[2];
      centre.splice(0, 3, x, y, centre[2] + Math.max(risen, 0) + Math.min(risen + view.span / 2, 0));
    }
    const [s, c, up, across] = [Math.sin(camera.azimuth), Math.cos(camera.azimuth), Math.cos(camera.elevation), Math.sin(camera.elevation)];
    const project = point => {
      const [x, y, z] = point.map((value, axis) => value - centre[axis]), away = c * y - s * x;
      return [width / 2 + scale * (c * x + s * y), height / 2 - scale * (up * z + across * away), up * away - across * z];
    };
    const placed = shapes.map(shape => {
      const world = shape.points.map(point => place(pose(shape.body), point)), points = world.map(project);
      const depth = points.reduce((sum, point) => sum + point[2], 0) / points.length, top = Math.max(...world.map(point => point[2]));
      return { shape, world, points, depth, top, ground: shape.fixed && (view.follows !== null || top < 0.01) };
    });
    const drawShape = ({ shape, points }) => {
      context.lineWidth = 0.7;
      context.strokeStyle = "#1c233066";
      if (shape.box) {
        FACES.forEach((face, index) => {
          const corners = face.map(corner => points[corner]);
          if (turn(...corners) >= 0) return;
          path(context, [...corners, corners[0]]);
          context.fillStyle = shade(shape.colour, [0.85, 0.72, 1][index >> 1]);
          context.fill();
          context.stroke();
        });
        return;
      }
      const outline = hull(points);
      path(context, [...outline, [outline[0][0] + 0.01, outline[0][1]]]);
      context.lineWidth = 2 * shape.radius * scale + 1.4;
      context.stroke();
      context.fillStyle = context.strokeStyle = shade(shape.colour, 0.92);
      context.lineWidth = Math.max(2 * shape.radius * scale, 0.1);
      context.fill();
      context.stroke();
    };
    const drawGrid = () => {
      const cell = 2 ** Math.round(Math.log2(view.span / 5)), [x, y] = centre.map(value => cell * Math.round(value / cell));
      context.lineWidth = 1;
      context.strokeStyle = "#8d99ad44";
      for (let line = -8 * cell; line <= 8 * cell; line += cell) {
        for (const ends of [[[x + line, y - 8 * cell], [x + line, y + 8 * cell]], [[x - 8 * cell, y + line], [x + 8 * cell, y + line]]]) {
          path(context, ends.map(end => project([...end, 0])));
          context.stroke();
        }
      }
    };
    const ground = placed.filter(each => each.ground).sort((a, b) => a.top - b.top);
    ground.filter(each => each.top < 0.01).forEach(drawShape);
    drawGrid();
    ground.filter(each => each.top >= 0.01).forEach(drawShape);
    placed.filter(each => !each.ground).sort((a, b) => b.depth - a.depth).forEach(drawShape);
  }

  const LEFT = 40, RIGHT = 6;
  const charts = [...document.querySelectorAll(".trace")].map((figure, index) => {
    const canvas = figure.querySelector("canvas"), { lines } = played.charts[index];
    const values = lines.flatMap(line => [...line.own, ...line.twin]).filter(value => value !== null);
    const low = Math.min(...values), high = Math.max(...values, low + 1e-9);
    canvas.addEventListener("pointermove", event => {
      if (!playing || event.buttons) seek((event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT) * LAST);
    });
    return { canvas, lines, low, high, readings: figure.querySelectorAll("output") };
  });

  const seconds = at => (played.start + at * played.dt).toFixed(2);
  const brief = value => value === null || value === undefined ? "–" : `${+value.toPrecision(3)}`;

  function drawChart({ canvas, lines, low, high, readings }) {
    const { context, width, height } = pen(canvas);
    const x = at => LEFT + (width - LEFT - RIGHT) * at / LAST, y = value => 6 + (height - 24) * (high - value) / (high - low);
    const stroke = (points, colour, thickness, dashes = []) => {
      path(context, points);
      Object.assign(context, { strokeStyle: colour, lineWidth: thickness }).setLineDash(dashes);
      context.stroke();
    };
    const known = values => values.slice(0, LAST + 1).flatMap((value, at) => value === null ? [] : [[x(at), y(value)]]);
    Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: "#5b6575", textAlign: "right" });
    for (const value of [low, high]) {
      stroke([[x(0), y(value)], [x(LAST), y(value)]], "#dde2ea", 1);
      context.fillText(`${+value.toPrecision(2)}`, LEFT - 4, y(value) + 4);
    }
    context.fillText(`${seconds(LAST)} s`, x(LAST), height - 3);
    context.textAlign = "left";
    context.fillText(seconds(0), x(0), height - 3);
    if (played.has_twin) lines.forEach((line, index) => stroke(known(line.twin), `${COLOURS[index]}55`, 1.2));
    lines.forEach((line, index) => stroke(known(line.own), COLOURS[index], 1.4));
    if (played.parted !== null) {
      const at = x((played.parted - played.start) / played.dt);
      stroke([[at, y(low)], [at, y(high)]], "#b7791f", 1, [3, 3]);
    }
    stroke([[x(step), y(low)], [x(step), y(high)]], "#1c2330", 1.2);
    lines.forEach((line, index) => readings[index].value = brief(line.own[step]));
  }

  function draw() {
    scrubber.value = step;
    clock.value = `${seconds(step)} s`;
    scenes.forEach(drawScene);
    charts.forEach(drawChart);
  }

  function play(on) {
    playing = on;
    button.textContent = on ? "Pause" : "Play";
    since = performance.now() - 1000 * played.dt * (step < LAST ? step : 0);
  }

  function seek(at) {
    step = Math.min(Math.max(Math.round(at), 0), LAST);
    play(false);
    draw();
  }

  setInterval(() => {
    if (!playing) return;
    const at = Math.min(Math.floor((performance.now() - since) / 1000 % (LAST * played.dt + PAUSE) / played.dt), LAST);
    if (at !== step) {
      step = at;
      draw();
    }
  }, 30);
  button.addEventListener("click", () => play(!playing));
  scrubber.addEventListener("input", () => seek(scrubber.valueAsNumber));
  addEventListener("resize", draw);
  seek(Math.max(LAST - 0.15 / played.dt, 0)); // so that a picture of the page shows the failure
}
