<?php

// A receiver with no webhook code: what arrives here is authentic, and new.

declare(strict_types=1);

// A script that dies halfway must not answer 200, or the event would not come again.
http_response_code(500);

/** @var object{type: string, createdAt: string, data: object} $event */
$event = json_decode((string) file_get_contents('php://input'), flags: JSON_THROW_ON_ERROR);
$data = json_encode($event->data, JSON_THROW_ON_ERROR);
file_put_contents('php://stderr', "received {$_SERVER['HTTP_CONNECT_VERIFIED_ID']} {$event->type} {$data}\n");

http_response_code(200);
