// The one script that an output holds as plain text. It unpacks the others, and hands them each host and its data.
// Those travel in the hosts' attributes, which a sanitiser drops, where it would print a script.

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).text();
}

/* Some hosts run a script away from its output, or before that is in the page, so an element is also sought by its id. */
async function load(version, ids) {
  const near = document.currentScript?.parentElement?.previousElementSibling;
  const anywhere = (id) => [...document.querySelectorAll(`#${id}`)].find((other) => !other.shadowRoot);
  const find = (id) => near?.querySelector(`#${id}`) ?? anywhere(id);
  if (!find(ids[0])) await new Promise(requestAnimationFrame);
  const packed = find(ids[0])?.dataset.script;
  if (!packed) return;
  const versions = (window.tensorExplorer ??= {});
  const mount = await (versions[version] ??= unpack(packed).then((source) => new Function(source)()));
  ids.forEach((id, slot) => {
    const host = find(id);
    const data = host?.dataset.card;
    if (data) mount(host, data.startsWith("{") ? JSON.parse(data) : unpack(data).then(JSON.parse), slot);
  });
}
