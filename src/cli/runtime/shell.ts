import { fstatSync, writeSync } from 'node:fs'
import { systemCode } from '../../base/errors.js'
import type { Clock } from '../../base/time.js'

export interface Channel {
  /** The size of the terminal, if this is one. */
  readonly terminal?: { columns: number; rows: number }
  /** Returns when the data is out, so a slow reader slows the command and loses nothing. */
  write(data: string | Uint8Array): void
}

/** Everything that a command knows of its process. Tests bring their own. */
export interface Shell {
  env: NodeJS.ProcessEnv
  stdout: Channel
  stderr: Channel
  clock: Clock
  /** Whether standard input is a person. */
  interactive(): boolean
  stdin(): AsyncIterable<Uint8Array>
  /** Undefined if the person gives up. */
  ask(question: string, secret?: boolean): Promise<string | undefined>
  /** Runs `work` with a signal that Ctrl-C and SIGTERM abort. Elsewhere they end the process at once. */
  interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T>
}

/** Thrown when nobody reads the output any more, as after `| head`. */
export class ClosedPipe extends Error {}

/** Thrown by work that a signal stopped. */
export class Interrupted extends Error {
  readonly signal: NodeJS.Signals

  constructor(signal: NodeJS.Signals) {
    super('interrupted')
    this.signal = signal
  }
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

export function processShell(): Shell {
  return {
    env: process.env,
    stdout: channel(1),
    stderr: channel(2),
    clock: Date.now,
    interactive: () => process.stdin.isTTY,
    stdin: () => process.stdin,
    ask,
    async interruptible(work) {
      const controller = new AbortController()
      const abort = (signal: NodeJS.Signals): void => controller.abort(new Interrupted(signal))
      for (const signal of SIGNALS) process.once(signal, abort)
      try {
        return await work(controller.signal)
      } finally {
        for (const signal of SIGNALS) process.off(signal, abort)
      }
    },
  }
}

function channel(descriptor: 1 | 2): Channel {
  // Touching process.stdout loads the network modules, so only a terminal gets it.
  const isTerminal =
    fstatSync(descriptor).isCharacterDevice() && process.getBuiltinModule('node:tty').isatty(descriptor)
  if (!isTerminal) {
    return { write: (data) => writeAll(descriptor, typeof data === 'string' ? Buffer.from(data) : data) }
  }
  const stream = descriptor === 1 ? process.stdout : process.stderr
  return {
    terminal: { columns: stream.columns || 80, rows: stream.rows || 24 },
    write: (data) => stream.write(Buffer.from(data)),
  }
}

function writeAll(descriptor: 1 | 2, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(descriptor, bytes, written)
    } catch (error) {
      const code = systemCode(error)
      if (code === 'EAGAIN') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1)
      // A message that cannot be shown is no reason to stop the work.
      else if (descriptor === 2) return
      else throw code === 'EPIPE' || code === 'ECONNRESET' ? new ClosedPipe() : error
    }
  }
}

async function ask(question: string, secret = false): Promise<string | undefined> {
  const { createInterface } = process.getBuiltinModule('node:readline')
  const lines = createInterface({
    input: process.stdin,
    output: secret ? undefined : process.stderr,
    terminal: true,
  })
  if (secret) process.stderr.write(question)
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once('close', () => resolve(undefined)).question(question, resolve)
  })
  lines.close()
  if (secret || answer === undefined) process.stderr.write('\n')
  return answer
}
