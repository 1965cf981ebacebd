// The site's large files. They are compressed when it is built, since not every host would do that.

/** @param {string} path From the site's root. */
export async function download(path) {
  const response = await fetch(new URL(`../${path}`, import.meta.url));
  if (!response.ok || !response.body) throw new Error(`the host answered ${response.status} for ${path}`);
  return response.body;
}
