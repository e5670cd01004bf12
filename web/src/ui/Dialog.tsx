import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./Button.tsx";
import { Form } from "./Form.tsx";

/** The one dialog that is open. */
export const dialog = signal<VNode>();

export function openDialog(content: VNode) {
  dialog.value = content;
}

export function closeDialog() {
  dialog.value = undefined;
}

export function Dialog({ title, wide, children }: { title: string; wide?: boolean; children: ComponentChildren }) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = ref.current;
    element?.showModal();
    return () => element?.close(); // Closing gives the focus back.
  }, []);
  return (
    <dialog ref={ref} class={wide ? "dialog wide" : "dialog"} aria-labelledby={id} onCancel={closeDialog}>
      <h2 id={id}>{title}</h2>
      {children}
      <Button icon={X} label="Close" class="dialog-close" onClick={closeDialog} />
    </dialog>
  );
}

interface FormProps {
  title: string;
  /** The words on the button. */
  verb: string;
  danger?: boolean;
  wide?: boolean;
  onSubmit: (data: FormData) => unknown;
  children: ComponentChildren;
}

/** A dialog that closes once its form has been acted on. */
export function FormDialog({ title, verb, danger, wide, onSubmit, children }: FormProps) {
  async function submit(data: FormData) {
    await onSubmit(data);
    closeDialog();
  }
  return (
    <Dialog title={title} wide={wide}>
      <Form verb={verb} danger={danger} onSubmit={submit} others={<Button onClick={closeDialog}>Cancel</Button>}>
        {children}
      </Form>
    </Dialog>
  );
}
