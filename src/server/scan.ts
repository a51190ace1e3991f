import type { ServerWritableStream } from '@grpc/grpc-js'
import { setImmediate } from 'node:timers/promises'
import { RepobaseError } from '../base/errors.js'
import { type Item, type ScanRequest, toItem } from '../kv/drivers/remote/wire.js'
import type { Kv } from '../kv/kv.js'
import { Slots } from '../kv/locks.js'
import { PAGE } from '../base/limits.js'
import { MINUTE } from '../base/time.js'

type Call = ServerWritableStream<ScanRequest, Item>

/** A page exceeds its bytes only by its last value, so a page past this ends in a large one. */
const LARGE_PAGE_BYTES = PAGE.bytes * 1.25
const LARGE_PAGES_AT_ONCE = 6
const PATIENCE = MINUTE

/** The scans of one server. Each holds one page and no transaction, and only a few hold a large page. */
export class Scans {
  readonly #largePages = new Slots(LARGE_PAGES_AT_ONCE)

  async run(kv: Kv, call: Call): Promise<void> {
    const cursor = new Cursor(kv, call)
    let large = false
    while (!cursor.isOver) {
      large = large ? await this.#sendLarge(cursor) : await cursor.sendPage(LARGE_PAGE_BYTES)
      // A store that answers without waiting would keep cancellations and signals from being heard.
      await setImmediate()
    }
  }

  async #sendLarge(cursor: Cursor): Promise<boolean> {
    const waiting = new AbortController()
    const giveUp = (): void => waiting.abort()
    const timer = setTimeout(giveUp, PATIENCE)
    cursor.onCancel = giveUp
    const admitted = await this.#largePages.take(waiting.signal)
    clearTimeout(timer)
    if (!admitted) {
      throw new RepobaseError('io', 'the server is busy with other scans of large values; try again')
    }
    return cursor.sendPage(Infinity).finally(() => this.#largePages.release())
  }
}

class Cursor {
  /** Ends whichever wait is under way. */
  onCancel = (): void => undefined
  readonly #kv: Kv
  readonly #call: Call
  #startAfter: string
  #left: number

  constructor(kv: Kv, call: Call) {
    this.#kv = kv
    this.#call = call
    this.#startAfter = call.request.start_after
    this.#left = call.request.limit || Number.MAX_SAFE_INTEGER
    for (const event of ['cancelled', 'close']) call.on(event, () => this.onCancel())
  }

  get isOver(): boolean {
    return this.#left === 0 || this.#call.cancelled || this.#call.destroyed
  }

  /** Sends the next page, unless it exceeds `maxBytes`, and tells whether it was a large one. */
  async sendPage(maxBytes: number): Promise<boolean> {
    const items = await this.#nextItems()
    const bytes = items.reduce((sum, { value }) => sum + (value?.length ?? 0), 0)
    if (items.length === 0) this.#left = 0
    if (bytes <= maxBytes && !this.isOver) {
      const last = items.pop()!
      this.#left -= items.length + 1
      this.#startAfter = last.key
      for (const item of items) this.#call.write(item)
      await new Promise<void>((resolve) => {
        this.onCancel = resolve
        this.#call.write(last, () => resolve())
      })
    }
    return bytes > LARGE_PAGE_BYTES
  }

  async #nextItems(): Promise<Item[]> {
    const { key_prefix: prefix, include_values } = this.#call.request
    for await (const page of this.#kv.pages({ prefix, startAfter: this.#startAfter, limit: this.#left })) {
      return page.map((entry) => Object.assign(toItem(entry), include_values ? {} : { value: undefined }))
    }
    return []
  }
}
