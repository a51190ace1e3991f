/** Runs one piece of work at a time, in their order of arrival. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve()

  run<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work)
    this.#last = result.catch(() => undefined)
    return result
  }
}

/** Lets a number of holders in at once, and the rest in their order of arrival. */
export class Slots {
  #free: number
  readonly #waiting = new Set<() => void>()

  constructor(count: number) {
    this.#free = count
  }

  /** Resolves to false, holding nothing, if `signal` ends the wait. */
  async take(signal?: AbortSignal): Promise<boolean> {
    if (signal?.aborted) return false
    if (this.#free > 0) {
      this.#free--
      return true
    }
    return new Promise((resolve) => {
      const admit = (): void => resolve(true)
      this.#waiting.add(admit)
      signal?.addEventListener('abort', () => {
        this.#waiting.delete(admit)
        resolve(false)
      })
    })
  }

  release(): void {
    const [admit] = this.#waiting
    if (this.#waiting.delete(admit)) admit()
    else this.#free++
  }
}
