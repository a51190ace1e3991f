import type { MessagePort, Worker } from 'node:worker_threads'
import { type ErrorCode, messageOf, RepobaseError } from './errors.js'

/** What the thread is sent: a job to take up, or an input of that job. */
export type Request = { job: string; setup: unknown } | { input: unknown }
/** It answers each input, in order. */
export type Answer = { output: unknown } | { code: ErrorCode; message: string }

/** An idle thread is kept this long, since one job often follows another. */
const LINGER = 500

let spare: SecondThread | undefined
let isTaken = false

/** Starts the thread, which takes about 20 ms, for a job that will follow. */
export function prepareThread(): void {
  if (isTaken || spare) return
  if (process.getBuiltinModule('node:os').availableParallelism() < 2) return
  const file = workerFile()
  if (file) spare = new SecondThread(file)
}

/** Undefined if there is one core, or another job has the thread. The caller releases it. */
export function takeThread(job: string, setup: unknown): SecondThread | undefined {
  prepareThread()
  const thread = spare
  spare = undefined
  thread?.begin(job, setup)
  return thread
}

/** The package's `imports` name it. A program that bundles the library has none, and runs on one thread. */
function workerFile(): string | undefined {
  try {
    return process
      .getBuiltinModule('node:module')
      .createRequire(import.meta.url)
      .resolve('#worker')
  } catch {
    return undefined
  }
}

export class SecondThread {
  /** Inputs that were sent and whose answers have not come. */
  unanswered = 0
  readonly #worker: Worker
  readonly #port: MessagePort
  readonly #answers: Answer[] = []
  #death: RepobaseError | undefined
  #wake = (): void => undefined
  #idleTimer: NodeJS.Timeout | undefined

  constructor(file: string) {
    const { MessageChannel, Worker } = process.getBuiltinModule('node:worker_threads')
    const { port1, port2 } = new MessageChannel()
    this.#port = port1.on('message', (answer: Answer) => this.#receive(answer))
    this.#worker = new Worker(file, {
      workerData: port2,
      transferList: [port2],
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    })
    this.#worker.on('error', (error) => this.#die(messageOf(error)))
    this.#worker.on('exit', () => this.#die('it was stopped'))
    this.#port.unref()
    this.#worker.unref()
    this.#linger()
  }

  begin(job: string, setup: unknown): void {
    isTaken = true
    clearTimeout(this.#idleTimer)
    this.#port.postMessage({ job, setup } satisfies Request)
  }

  send(input: unknown): void {
    this.unanswered++
    this.#port.postMessage({ input } satisfies Request)
  }

  /** Takes in the answers that have come, without a turn of the event loop, and says if there are any. */
  poll(): boolean {
    const { receiveMessageOnPort } = process.getBuiltinModule('node:worker_threads')
    for (let next; this.unanswered > 0 && (next = receiveMessageOnPort(this.#port));) {
      this.#receive(next.message as Answer)
    }
    return this.#answers.length > 0
  }

  /** The output for the oldest input whose output has not been taken. */
  async take(): Promise<unknown> {
    while (!this.poll()) {
      if (this.#death) throw this.#death
      this.#worker.ref()
      await new Promise<void>((resolve) => (this.#wake = resolve))
      this.#worker.unref()
    }
    const answer = this.#answers.shift()!
    if ('output' in answer) return answer.output
    throw new RepobaseError(answer.code, answer.message)
  }

  release(): void {
    isTaken = false
    const isClean = !this.#death && this.unanswered === 0 && this.#answers.length === 0
    if (!isClean) return void this.#worker.terminate()
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    spare = this
    this.#linger()
  }

  /** In place of `release`, for a job whose files and memory must go now. */
  async end(): Promise<void> {
    isTaken = false
    this.#worker.ref()
    await this.#worker.terminate()
  }

  #linger(): void {
    this.#idleTimer = setTimeout(() => {
      spare = undefined
      void this.#worker.terminate()
    }, LINGER).unref()
  }

  #receive(answer: Answer): void {
    this.unanswered--
    this.#answers.push(answer)
    this.#wake()
  }

  #die(cause: string): void {
    this.#death ??= new RepobaseError('io', `the second thread died before its work was done: ${cause}`)
    this.#wake()
  }
}
