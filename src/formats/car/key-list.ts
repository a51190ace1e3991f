const CHUNK = 1024

/**
 * A list of keys in a third of the memory of an array of strings. A thousand at a time are joined
 * into one string, less the start that they share.
 */
export class KeyList {
  length = 0
  readonly #chunks: { shared: string; rest: string; ends: Uint32Array }[] = []
  #open: string[] = []

  push(key: string): void {
    this.length++
    if (this.#open.push(key) < CHUNK) return
    const keys = this.#open
    let shared = key
    for (const other of keys) while (!other.startsWith(shared)) shared = shared.slice(0, -1)
    const rests = keys.map((other) => other.slice(shared.length))
    let end = 0
    this.#chunks.push({
      shared,
      rest: rests.join(''),
      ends: new Uint32Array(CHUNK).map((_, at) => (end += rests[at].length)),
    })
    this.#open = []
  }

  at(index: number): string {
    const chunk = this.#chunks.at(Math.floor(index / CHUNK))
    const at = index % CHUNK
    return chunk
      ? chunk.shared + chunk.rest.slice(at > 0 ? chunk.ends[at - 1] : 0, chunk.ends[at])
      : this.#open[at]
  }
}
