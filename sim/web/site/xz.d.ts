// The site's builder installs this package, and bundles it into the worker.
declare module "xz-decompress" {
  export class XzReadableStream extends ReadableStream<Uint8Array> {
    constructor(compressed: ReadableStream<Uint8Array>);
  }
}
