#![no_main]
rota_fuzz::target!(values);
