import type { Command } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { readFile, readStream } from '../../formats/files/input.js'
import { type Format, FORMATS } from '../output/formats.js'
import { Output } from '../output/output.js'
import type { Shell } from './shell.js'

export interface GlobalFlags {
  db?: string
  namespace?: string
  tenant?: string
  config?: string
  server?: string
  tlsCa?: string
  format?: Format
  json?: boolean
  color?: boolean
  quiet?: boolean
}

/** What a command's file exports: it gives `command` its help, flags and action. */
export type Define = (command: Command, context: Context) => void

export const STDIN = 'standard input'

/** One run of one command. */
export class Context {
  readonly shell: Shell
  readonly out: Output
  flags: GlobalFlags = {}
  /** Set before printing, so that it holds when the reader leaves early. */
  status = 0
  /** After the end of standard input, a question would get no answer. */
  #inputEnded = false

  constructor(shell: Shell) {
    this.shell = shell
    this.out = new Output(shell)
  }

  /** An empty variable counts as not set. */
  env(name: string): string | undefined {
    return this.shell.env[name] || undefined
  }

  async prepare(): Promise<void> {
    const wanted = this.flags.json
      ? 'json'
      : (this.flags.format ?? this.env('REPOBASE_FORMAT')?.toLowerCase())
    const format = FORMATS.find((format) => format === wanted)
    if (wanted && !format) {
      throw new RepobaseError('usage', `REPOBASE_FORMAT must be one of ${FORMATS.join(', ')}`)
    }
    const color = this.flags.color !== false && !this.env('NO_COLOR') && this.env('TERM') !== 'dumb'
    this.out.quiet = this.flags.quiet ?? false
    await this.out.configure(format, color)
  }

  /** A file, or for `-` standard input, with its name for messages. */
  async read(path: string, limit?: number): Promise<[bytes: Buffer, name: string]> {
    if (path !== '-') return [readFile(path, limit), path]
    this.#inputEnded = true
    return [await readStream(this.shell.stdin(), STDIN, limit), STDIN]
  }

  get canAsk(): boolean {
    return !this.#inputEnded && this.shell.stderr.terminal !== undefined && this.shell.interactive()
  }

  /** Returns if the user agrees that the command may `deed`. */
  async confirm(deed: string): Promise<void> {
    if (!this.canAsk) {
      throw new RepobaseError('usage', `this would ${deed}; add --yes to go ahead, or --dry-run to see it`)
    }
    const answer = await this.shell.ask(
      `${this.out.safe(deed.replace(/^./, (first) => first.toUpperCase()))}? [y/N] `,
    )
    if (!/^\s*y(es)?\s*$/i.test(answer ?? '')) {
      throw new RepobaseError('usage', 'cancelled; nothing was changed')
    }
  }
}
