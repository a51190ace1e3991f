import { CommanderError } from 'commander'
import { type ErrorCode, messageOf, RepobaseError } from '../base/errors.js'
import { inert } from '../base/wording.js'
import { buildProgram } from './program.js'
import { withNextStep } from './runtime/advice.js'
import { Context } from './runtime/context.js'
import { ClosedPipe, Interrupted, type Shell } from './runtime/shell.js'

const EXIT: Record<ErrorCode, number> = {
  usage: 2,
  invalid_input: 2,
  invalid_record: 2,
  damaged: 2,
  limit: 2,
  not_a_store: 2,
  unsupported: 2,
  not_found: 3,
  conflict: 4,
  no_store: 5,
  io: 5,
  network: 5,
  denied: 5,
}

/** Runs one command line and returns its exit status. It never throws. */
export async function run(argv: readonly string[], shell: Shell): Promise<number> {
  const context = new Context(shell)
  try {
    await (await buildProgram(context, argv)).parseAsync(argv, { from: 'user' })
    return context.status
  } catch (error) {
    if (error instanceof ClosedPipe) return context.status
    if (error instanceof CommanderError && (error.exitCode === 0 || error.code === 'commander.help')) {
      return error.exitCode && EXIT.usage
    }
    if (shell.env.REPOBASE_DEBUG && error instanceof Error) shell.stderr.write(`${error.stack}\n`)
    const failure = error instanceof RepobaseError ? error : asFailure(error)
    const { code } = failure
    const message = withNextStep(failure)
    const json =
      argv.includes('--json') || /json$/i.test(context.flags.format ?? shell.env.REPOBASE_FORMAT ?? '')
    if (json) shell.stderr.write(`${inert(JSON.stringify({ error: { code, message } }))}\n`)
    else context.out.error(message)
    if (error instanceof Interrupted) return error.signal === 'SIGINT' ? 130 : 143
    return EXIT[code]
  }
}

function asFailure(error: unknown): RepobaseError {
  if (!(error instanceof CommanderError)) return new RepobaseError('io', messageOf(error))
  const message = error.message.replace(/^error: /, '')
  return new RepobaseError(
    'usage',
    message.includes('\n') ? message : `${message}\n--help shows what the command takes`,
  )
}
