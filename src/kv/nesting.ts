// Which transactions the running code was called from. They cannot end before it does, so it must
// never wait for a lock or a connection that they hold.

import { AsyncLocalStorage } from 'node:async_hooks'
import { RepobaseError } from '../base/errors.js'
import type { Driver } from './driver.js'

export interface Scope {
  kind: 'read' | 'write'
  driver: Driver
  namespace: string
}

const chain = new AsyncLocalStorage<Scope[]>()
/** The scopes under way, each with what is to start when it ends. */
const open = new Map<Scope, Set<() => void>>()

/** Outermost first. A timer or a promise can outlive the transaction that made it, which then does not count. */
export function enclosing(): Scope[] {
  return chain.getStore()?.filter((scope) => open.has(scope)) ?? []
}

/** `outer` is what `enclosing` gave when the transaction was asked for. */
export async function within<T>(outer: Scope[], scope: Scope, work: () => Promise<T>): Promise<T> {
  const postponed = new Set<() => void>()
  open.set(scope, postponed)
  try {
    // Awaited in the chain, so that a call which `work` merely returns counts as made from inside.
    return await chain.run([...outer, scope], async () => await work())
  } finally {
    open.delete(scope)
    for (const start of postponed) start()
    // While it is on, every promise of the process costs more.
    if (open.size === 0) chain.disable()
  }
}

/**
 * Runs `work`, which cannot proceed during a transaction that `blocks`. Called from inside one, it starts
 * when that has ended. Awaited there, it would never end, so it fails at once and does not start.
 */
export function outside<T>(
  blocks: (scope: Scope) => boolean,
  what: string,
  work: () => Promise<T>,
): Promise<T> {
  const scope = enclosing().find(blocks)
  if (!scope) return work()
  let refuse!: () => void
  const turn = new Promise<void>((start, reject) => {
    open.get(scope)!.add(start)
    refuse = () =>
      reject(
        new RepobaseError(
          'usage',
          `${what} cannot be awaited inside a ${scope.kind} transaction of the same store, which it must wait for`,
        ),
      )
  })
  return watched(turn.then(work), () => {
    if (enclosing().includes(scope)) refuse()
  })
}

/** `await` and `Promise.all` call `then` with both callbacks, on anything but a native promise. */
function watched<T>(promise: Promise<T>, onAwait: () => void): Promise<T> {
  return {
    [Symbol.toStringTag]: 'Promise',
    then(onValue, onError) {
      if (onValue && onError) onAwait()
      return watched(promise.then(onValue, onError), onAwait)
    },
    catch: (onError) => watched(promise.catch(onError), onAwait),
    finally: (onEnd) => watched(promise.finally(onEnd), onAwait),
  }
}

/** Calls that are nested alike share a lane. One that queues only within its lane never waits for its caller. */
function currentLane(): string {
  return enclosing()
    .map((scope) => scope.kind)
    .join()
}

/** One of something for each lane, made when first needed. */
export class Lanes<T> {
  readonly #made = new Map<string, T>()
  readonly #make: () => T

  constructor(make: () => T) {
    this.#make = make
  }

  get current(): T {
    const lane = currentLane()
    if (!this.#made.has(lane)) this.#made.set(lane, this.#make())
    return this.#made.get(lane)!
  }

  get all(): T[] {
    return [...this.#made.values()]
  }
}
