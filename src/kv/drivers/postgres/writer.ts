import type { NamespaceWriter } from '../../driver.js'
import type { Write } from '../../types.js'
import type { Query } from './pool.js'
import { Table } from './table.js'

/** A put does not wait for its answer, so the database stores one page while the next is made. */
export class PipelinedWriter implements NamespaceWriter {
  readonly now: number
  readonly get: NamespaceWriter['get']
  readonly page: NamespaceWriter['page']
  readonly measure: NamespaceWriter['measure']
  /** The latest put. Await it before the commit. */
  stored = Promise.resolve()
  readonly #table: Table
  #version: number

  constructor(query: Query, namespace: string, now: number, version: number) {
    const afterPuts: Query = (sql, ...values) => this.stored.then(() => query(sql, ...values))
    this.#table = new Table(afterPuts, namespace, now)
    this.#version = version
    this.now = now
    this.get = this.#table.get
    this.page = this.#table.page
    this.measure = this.#table.measure
  }

  async version(): Promise<number> {
    return this.#version
  }

  async put(writes: readonly Write[]): Promise<number> {
    const first = this.#version + 1
    this.#version += writes.length
    const previous = this.stored
    this.stored = this.#table.put(writes, first)
    // Its failure is met by the next statement, or before the commit.
    this.stored.catch(() => undefined)
    await previous
    await new Promise(setImmediate)
    return first
  }

  remove(keys: readonly string[]): Promise<void> {
    this.#version++
    return this.#table.remove(keys)
  }

  clear(): Promise<void> {
    this.#version++
    return this.#table.clear()
  }
}
