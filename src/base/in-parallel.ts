import type { MessagePort } from 'node:worker_threads'
import { RepobaseError } from './errors.js'
import { type Answer, type Request, type SecondThread, takeThread } from './second-thread.js'

/** Work that either thread can do. Its setup, inputs and outputs are plain data, which can be sent. */
export interface Job<Setup, Input, Output> {
  readonly name: string
  start(setup: Setup): (input: Input) => Output
}

/** Gives one input to the second thread, if there is one to be had. */
export function startElsewhere<Setup, Input, Output>(
  job: Job<Setup, Input, Output>,
  setup: Setup,
  input: Input,
): Promise<Output> | undefined {
  const thread = takeThread(job.name, setup)
  thread?.send(input)
  const output = thread?.take().finally(() => thread.release())
  // A caller that fails for a reason of its own never looks at this.
  output?.catch(() => undefined)
  return output as Promise<Output> | undefined
}

/** Inputs that wait on the second thread, so that it is not idle while this one does its own. */
const QUEUED = 4
/** Outputs that may wait for an earlier one, which bounds the memory behind a slow thread. */
const AHEAD = 8

const ELSEWHERE = Symbol('the second thread has this output')

/**
 * The output for each input, in order. An input goes to the second thread when that has room, and is
 * otherwise done here. The first `alone` are all done here, so a short job starts no thread.
 */
export async function* inParallel<Setup, Input, Output>(
  job: Job<Setup, Input, Output>,
  setup: Setup,
  inputs: Iterable<Input> | AsyncIterable<Input>,
  alone = 0,
): AsyncGenerator<Output> {
  const work = job.start(setup)
  const outputs: (Output | typeof ELSEWHERE)[] = []
  let thread: SecondThread | undefined
  const next = (): Output | Promise<Output> => {
    const output = outputs.shift()!
    return output === ELSEWHERE ? (thread!.take() as Promise<Output>) : output
  }
  const isNextReady = (): boolean => outputs.length > 0 && (outputs[0] !== ELSEWHERE || thread!.poll())

  try {
    for await (const input of inputs) {
      if (alone-- === 0) thread = takeThread(job.name, setup)
      thread?.poll()
      if (thread && thread.unanswered < QUEUED) {
        thread.send(input)
        outputs.push(ELSEWHERE)
      } else outputs.push(work(input))
      while (isNextReady() || outputs.length > AHEAD) yield next()
    }
    while (outputs.length > 0) yield next()
  } finally {
    thread?.release()
  }
}

/** The second thread's side. */
export function serveJobs(port: MessagePort, jobs: readonly Job<never, never, unknown>[]): void {
  let work: (input: never) => unknown
  port.on('message', (request: Request) => {
    if ('job' in request) {
      work = jobs.find(({ name }) => name === request.job)!.start(request.setup as never)
      return
    }
    try {
      const output = work(request.input as never)
      port.postMessage({ output } satisfies Answer)
    } catch (error) {
      if (!(error instanceof RepobaseError)) throw error
      port.postMessage({ code: error.code, message: error.message } satisfies Answer)
    }
  })
}
