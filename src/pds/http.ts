import { type Fields, isObject } from '../atproto/value/encode.js'
import { messageOf, RepobaseError } from '../base/errors.js'
import { readStream } from '../formats/files/input.js'
import { LIMITS } from '../base/limits.js'
import { LONGEST_TIMER, MINUTE, SECOND, sleep } from '../base/time.js'
import { grouped } from '../base/wording.js'

export interface NetworkOptions {
  /** Milliseconds of silence after which a request counts as lost; a minute unless given. */
  timeout?: number
  /** Told of waits and retries. */
  onNotice?: (message: string) => void
  onProgress?: (message: string) => void
  /** For tests. */
  sleep?: (milliseconds: number) => Promise<void>
}

/** No usable answer came, so a write may or may not have happened. */
export class LostAnswer extends RepobaseError {
  constructor(message: string, cause?: unknown) {
    super('network', message, { cause, reason: cause instanceof RepobaseError ? cause.reason : undefined })
  }
}

/** The server said no, and did nothing. */
export class Refusal extends RepobaseError {
  readonly status: number
  /** The XRPC name of the error, such as `InvalidSwap`. */
  readonly xrpcName: string

  constructor(url: URL, { status, body }: Answer) {
    const { error, message } = parseBody(body)
    const detail = [error, message].filter((part) => typeof part === 'string').join(': ')
    super(
      status === 401 || status === 403 ? 'denied' : 'network',
      `${placeOf(url)} answered ${status} ${detail.slice(0, 300)}`.trim(),
    )
    this.status = status
    this.xrpcName = String(error)
  }
}

export interface Answer {
  status: number
  headers: Headers
  body: Buffer
}

/** An answer whose body is still to come. */
export interface Incoming extends Omit<Answer, 'body'> {
  url: URL
  chunks: AsyncIterable<Uint8Array>
}

export interface Outgoing extends RequestInit {
  /** A body that is sent as it is read. Each attempt reads it anew. */
  upload?: () => AsyncIterable<Uint8Array>
}

/** Unless it may rule out a redirect, `fetch` keeps a copy of all that it sends. */
const STREAMED: RequestInit = { duplex: 'half', redirect: 'error', window: null }

const ATTEMPTS = 4

async function readAnswer({ url, status, headers, chunks }: Incoming): Promise<Answer> {
  return { status, headers, body: await readStream(chunks, placeOf(url), LIMITS.valueBytes) }
}

function placeOf({ host, pathname }: URL): string {
  return pathname.startsWith('/xrpc/') ? `${host} (${pathname.split('.').at(-1)})` : host
}

export function parseBody(body: Buffer): Fields {
  try {
    const value: unknown = JSON.parse(body.toString())
    return isObject(value) ? value : {}
  } catch {
    return {}
  }
}

/** Requests, with the waiting that a PDS asks for. */
export class Network {
  readonly options: NetworkOptions
  #reset: Promise<void> | undefined

  constructor(options: NetworkOptions) {
    this.options = options
  }

  get timeout(): number {
    return this.options.timeout ?? MINUTE
  }

  /** For an answer that is small enough to hold. */
  request(url: URL, init: Outgoing = {}): Promise<Answer> {
    return this.stream(url, init, readAnswer)
  }

  /** Gives `read` the body of a success. Waits out rate limits. Throws `Refusal` or `LostAnswer`. */
  async stream<T>(url: URL, init: Outgoing, read: (incoming: Incoming) => Promise<T>): Promise<T> {
    for (;;) {
      const outcome = await this.#exchange(url, init, async (incoming) =>
        incoming.status < 300 ? { result: await read(incoming) } : { failure: await readAnswer(incoming) },
      )
      if (!outcome.failure) return outcome.result
      const { status, headers } = outcome.failure
      const refusal = new Refusal(url, outcome.failure)
      if (status >= 500) throw new LostAnswer(refusal.message, refusal)
      if (status !== 429) throw refusal
      await this.waitForReset(headers)
    }
  }

  /** For what is safe to repeat. */
  async retrying<T>(attempt: (isLast: boolean) => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt(failures === ATTEMPTS)
      } catch (error) {
        await this.backOff(error, failures)
      }
    }
  }

  /** Pauses after a lost answer. Throws any other error, and this one when it has come too often. */
  async backOff(error: unknown, failures: number): Promise<void> {
    if (!(error instanceof LostAnswer) || failures >= ATTEMPTS) throw error
    await this.#wait(250 * 2 ** (failures - 1), `${error.message}; trying again`)
  }

  /** Requests that meet the limit together share one wait. */
  async waitForReset(headers: Headers): Promise<void> {
    const after = headers.get('retry-after') ?? ''
    // The time of the reset comes rounded down.
    const reset = (Number(headers.get('ratelimit-reset') ?? NaN) + 1) * SECOND
    const wanted = /^[\d.]+$/.test(after) ? +after * SECOND : (Date.parse(after) || reset) - Date.now()
    const pause = Math.min(Math.max(Number.isNaN(wanted) ? 5 * SECOND : wanted, SECOND), LONGEST_TIMER)
    const seconds = grouped(Math.ceil(pause / SECOND))
    const why = `the rate limit is reached; waiting ${seconds} s (it is safe to stop and resume)`
    this.#reset ??= this.#wait(pause, why).finally(() => (this.#reset = undefined))
    await this.#reset
  }

  async #wait(milliseconds: number, why: string): Promise<void> {
    this.options.onNotice?.(why)
    await (this.options.sleep ?? sleep)(milliseconds)
  }

  async #exchange<T>(
    url: URL,
    { upload, ...init }: Outgoing,
    read: (incoming: Incoming) => Promise<T>,
  ): Promise<T> {
    const { onProgress } = this.options
    // Blobs travel side by side and are counted, so only a large one shows its own progress.
    const progressFrom = url.pathname.endsWith('Blob') ? 20e6 : 1e6
    const controller = new AbortController()
    const watchdog = setTimeout(
      () => controller.abort(new Error(`silent for ${this.timeout / SECOND} s`)),
      this.timeout,
    )
    async function* watched(
      chunks: AsyncIterable<Uint8Array> | Uint8Array[],
      verb: string,
    ): AsyncGenerator<Uint8Array> {
      let bytes = 0
      for await (const chunk of chunks) {
        watchdog.refresh()
        bytes += chunk.length
        if (bytes > progressFrom) onProgress?.(`${verb}: ${grouped(Math.round(bytes / 1e6))} MB`)
        yield chunk
      }
    }
    try {
      const streamed = upload && { ...STREAMED, body: watched(upload(), 'Uploading') }
      const { status, headers, body } = await fetch(url, { ...init, ...streamed, signal: controller.signal })
      return await read({ url, status, headers, chunks: watched(body ?? [], 'Downloading') })
    } catch (error) {
      if (error instanceof RepobaseError) throw error
      // `fetch` wraps the failure of an upload's source.
      const cause = rootCause(error)
      if (cause instanceof RepobaseError) throw cause
      throw new LostAnswer(`${placeOf(url)}: ${messageOf(cause)}`, error)
    } finally {
      clearTimeout(watchdog)
    }
  }
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : error
}

export function xrpcUrl(service: string, method: string, parameters: Record<string, string> = {}): URL {
  const url = new URL(`/xrpc/com.atproto.${method}`, service)
  url.search = new URLSearchParams(parameters).toString()
  return url
}
