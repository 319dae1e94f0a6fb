// Reads what the page carries. Nothing here makes a request: a Response only reads the stream.

const data = JSON.parse(byId("data").textContent);

function unpack(pack) {
  const bytes = Uint8Array.from(atob(pack), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
